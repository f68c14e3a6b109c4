package provider

// Conversions between Terraform's values and the client's. Null and unknown are both left out of a request.

import (
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func known(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }

func ifKnown[T any](value attr.Value, content T) *T {
	if !known(value) {
		return nil
	}
	return &content
}

func ifNull[T any](value attr.Value, content T) *T {
	if !value.IsNull() {
		return nil
	}
	return &content
}

func givenText(value types.String) *string { return ifKnown(value, value.ValueString()) }
func givenNumber(value types.Int32) *int32 { return ifKnown(value, value.ValueInt32()) }
func givenFlag(value types.Bool) *bool     { return ifKnown(value, value.ValueBool()) }

func givenChoice[T ~string](value types.String) *T { return ifKnown(value, T(value.ValueString())) }

type collection interface {
	attr.Value
	Elements() []attr.Value
}

func texts[T ~string](values collection) []T {
	found := []T{}
	for _, value := range values.Elements() {
		if value, ok := value.(types.String); ok {
			found = append(found, T(value.ValueString()))
		}
	}
	return found
}

func givenTexts[T ~string](values collection) *[]T { return ifKnown(values, texts[T](values)) }

func numbers(values collection) []int32 {
	found := []int32{}
	for _, value := range values.Elements() {
		if value, ok := value.(types.Int32); ok {
			found = append(found, value.ValueInt32())
		}
	}
	return found
}

func entries(values types.Map) map[string]string {
	found := map[string]string{}
	for key, value := range values.Elements() {
		if value, ok := value.(types.String); ok {
			found[key] = value.ValueString()
		}
	}
	return found
}

func choiceValue[T ~string](choice T) types.String { return types.StringValue(string(choice)) }

func timeValue(instant *time.Time) types.String {
	if instant == nil {
		return types.StringNull()
	}
	return types.StringValue(instant.UTC().Format(time.RFC3339))
}

func textValues[T ~string](items []T) []attr.Value {
	var values []attr.Value
	for _, item := range items {
		values = append(values, choiceValue(item))
	}
	return values
}

func listValue(items []string) types.List {
	return types.ListValueMust(types.StringType, textValues(items))
}

func setValue[T ~string](items []T) types.Set {
	// Berth answers some lists as they were sent, and a set may hold nothing twice.
	distinct := slices.Compact(slices.Sorted(slices.Values(items)))
	return types.SetValueMust(types.StringType, textValues(distinct))
}

func numberSetValue(items ...int32) types.Set {
	var values []attr.Value
	for _, item := range items {
		values = append(values, types.Int32Value(item))
	}
	return types.SetValueMust(types.Int32Type, values)
}

func mapValue(items map[string]string) types.Map {
	values := map[string]attr.Value{}
	for key, item := range items {
		values[key] = types.StringValue(item)
	}
	return types.MapValueMust(types.StringType, values)
}
