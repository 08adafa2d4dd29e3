//! `src/rbac/defaults.json` is what the pinned API server starts with. `ci/default-roles` rewrites it.

use super::*;

const PATH: &str = "src/rbac/defaults.json";

fn only(object: &Value, fields: &[&str]) -> Value {
    let given = fields.iter().filter(|field| ![Value::Null, json!([])].contains(&object[**field]));
    given.map(|field| (*field, object[*field].clone())).collect()
}

fn objects(cluster: &Cluster, kinds: &[&str]) -> Vec<Value> {
    let short = |object: Value| {
        let mut short = only(&object, &["rules", "aggregationRule", "roleRef", "subjects"]);
        if object.get("roleRef").is_none() {
            short["metadata"] = only(&object["metadata"], &["labels"]);
        }
        merged(short, only(&object["metadata"], &["namespace", "name"]))
    };
    kinds.iter().flat_map(|plural| all_of(cluster, plural)).map(short).collect()
}

fn resources(cluster: &Cluster) -> Vec<Value> {
    let groups = cluster.get("/apis");
    let path =
        |group: &Value| (text(&group["name"]), format!("/apis/{}", text(&group["preferredVersion"]["groupVersion"])));
    let mut all = Vec::new();
    for (group, path) in
        [(String::new(), "/api/v1".to_owned())].into_iter().chain(items(&groups["groups"]).iter().map(path))
    {
        let mut listed = items(&cluster.get(&path)["resources"]).to_vec();
        listed.sort_by_key(|resource| text(&resource["name"]));
        let short =
            |resource| merged(only(resource, &["name", "kind", "shortNames", "namespaced"]), json!({"group": group}));
        all.extend(listed.iter().map(short));
    }
    all
}

#[test]
fn the_built_in_roles_bindings_and_resources_are_the_pinned_servers() {
    let cluster = Cluster::start_from("main", &[]);
    let lines = |items: Vec<Value>| items.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n");
    let version = cluster.get("/version");
    let expected = format!(
        "{{\"kubernetes\": \"{}.{}\",\n\"roles\": [\n{}\n],\n\"bindings\": [\n{}\n],\n\"resources\": [\n{}\n]}}\n",
        text(&version["major"]),
        text(&version["minor"]),
        lines(objects(&cluster, &KINDS[..2])),
        lines(objects(&cluster, &KINDS[2..])),
        lines(resources(&cluster)),
    );
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(root().join(PATH), &expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(root().join(PATH)).unwrap() == expected,
        "{PATH} is out of date: run ci/default-roles"
    );
}
