// Stops the shared demo after its last test: its agents, loops and Kubernetes would take processor time from the rest.
// This is a reporter because nothing else hears of the tests of all workers.

import type { FullConfig, Reporter, Suite, TestCase, TestResult } from "@playwright/test/reporter";

export default class StopDemo implements Reporter {
  #left = new Set<string>();

  printsToStdio() {
    return false;
  }

  onBegin(_: FullConfig, suite: Suite) {
    const tests = suite.allTests().filter((test) => test.parent.project()?.name === "demo");
    this.#left = new Set(tests.map((test) => test.id));
    this.#stopIfUnused();
  }

  onTestEnd(test: TestCase, result: TestResult) {
    const runsAgain = result.status !== test.expectedStatus && result.retry < test.retries;
    if (!runsAgain && this.#left.delete(test.id)) this.#stopIfUnused();
  }

  #stopIfUnused() {
    const pid = process.env.BERTH_DEMO_PID;
    if (pid && !this.#left.size) process.kill(Number(pid), "SIGINT");
  }
}
