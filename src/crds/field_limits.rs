//! Gives every text and list in a spec a limit, so that no new field can lack one.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};

const LONGEST_TEXT: i64 = 2048;
const LONGEST_LIST: i64 = 1000;

/// A field's own limit stays.
pub fn limited(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let schemas = crd.spec.versions.iter_mut().filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut());
    schemas.filter_map(|schema| schema.properties.as_mut()?.get_mut("spec")).for_each(limit);
    crd
}

fn limit(schema: &mut JSONSchemaProps) {
    match schema.type_.as_deref() {
        Some("string") if schema.enum_.is_none() => schema.max_length = schema.max_length.or(Some(LONGEST_TEXT)),
        Some("array") => schema.max_items = schema.max_items.or(Some(LONGEST_LIST)),
        _ => {}
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(limit);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        limit(item);
    }
}
