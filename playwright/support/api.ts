// Calls the API with the examples of its own description, and with given text in every field that takes free text.

import { type APIRequestContext, expect } from "@playwright/test";

// biome-ignore lint/suspicious/noExplicitAny: it is whatever the description or the API says
type Json = any;

const FREE_TEXT = ["DisplayName", "Note"];

export class Api {
  /** What to put in place of each parameter of a path. */
  things: Record<string, string> = {};
  /** Each text that was sent, with the operation and the field that it went into. */
  sent = new Map<string, string>();
  #called = new Set<string>();

  constructor(
    private request: APIRequestContext,
    private description: Json,
    private text: (number: number) => string,
  ) {}

  /**
   * `route` is such as `POST O/groups`: O is an org, P its project, and A the operator's routes. `fields` replace those
   * of the example. One that is `undefined` is left out.
   */
  async call(
    token: string,
    route: string,
    fields: Json = {},
    things: Record<string, string> = {},
  ): Promise<Json> {
    const [method = "", short = ""] = route.split(" ");
    const [pattern = "", query] = spelledOut(short).split("?");
    const media =
      this.description.paths[pattern][method.toLowerCase()].requestBody?.content["application/json"];
    const data = media && { ...this.#fill(media.schema, media.example, route, fields), ...fields };
    const path = pattern.replace(/{(\w+)}/g, (_, name) => things[name] ?? this.things[name] ?? `{${name}}`);
    const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
    const answer = await this.request.fetch(query ? `${path}?${query}` : path, {
      method,
      headers,
      data,
      timeout: 90_000,
    });
    expect(answer.ok(), `${route}: ${await answer.text()}`).toBe(true);
    this.#called.add(`${method} ${pattern}`);
    return answer.json().catch(() => undefined);
  }

  /** The operations that take free text, and have not been called. */
  uncalled() {
    const operations = Object.entries<Json>(this.description.paths).flatMap(([path, methods]) =>
      Object.entries<Json>(methods).map(([method, { requestBody }]) => ({
        name: `${method.toUpperCase()} ${path}`,
        schema: requestBody?.content["application/json"]?.schema,
      })),
    );
    const takesText = (schema: Json): boolean =>
      FREE_TEXT.includes(nameOf(schema)) || parts(this.#resolve(schema)).some(takesText);
    return operations
      .filter(({ name, schema }) => schema && takesText(schema) && !this.#called.has(name))
      .map(({ name }) => name);
  }

  #resolve(schema: Json) {
    return this.description.components.schemas[nameOf(schema)] ?? schema;
  }

  /** `example` with text in each place that takes it, but for the fields in `given`. */
  #fill(reference: Json, example: Json, place: string, given: Json = {}): Json {
    if (FREE_TEXT.includes(nameOf(reference))) {
      const text = this.text(this.sent.size);
      this.sent.set(text, place);
      return text;
    }
    const schema = this.#resolve(reference);
    const some = (schema.oneOf ?? []).find((choice: Json) => choice.type !== "null");
    if (some) return this.#fill(some, example, place);
    if (schema.allOf) {
      return schema.allOf.reduce(
        (filled: Json, part: Json) => this.#fill(part, filled, place, given),
        example,
      );
    }
    const inner = schema.items ?? schema.additionalProperties;
    if (inner && FREE_TEXT.includes(nameOf(inner))) {
      const text = this.#fill(inner, undefined, place);
      return schema.items ? [text] : { team: text };
    }
    if (schema.items) return example?.map((item: Json) => this.#fill(schema.items, item, place));
    const filled = Object.entries<Json>(schema.properties ?? {})
      .filter(([name]) => !(name in given))
      .map(([name, property]) => [name, this.#fill(property, example?.[name], `${place} ${name}`)])
      .filter(([, value]) => value !== undefined);
    return filled.length ? { ...example, ...Object.fromEntries(filled) } : example;
  }
}

function spelledOut(route: string) {
  return route
    .replace(/^P/, "O/projects/{project}")
    .replace(/^O/, "/v1/orgs/{org}")
    .replace(/^A/, "/v1/admin");
}

function nameOf(schema: Json): string {
  return schema.$ref?.split("/").pop() ?? "";
}

function parts(schema: Json): Json[] {
  const { oneOf = [], allOf = [], properties = {}, items, additionalProperties } = schema;
  return [...oneOf, ...allOf, ...Object.values(properties), items, additionalProperties].filter(Boolean);
}
