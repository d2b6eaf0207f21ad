"""The control API's OpenAPI document, and what its schemas promise."""

import json

from released.running import CHECKOUT

_TYPES = {
    "null": type(None),
    "boolean": bool,
    "integer": int,
    "number": int | float,
    "string": str,
    "array": list,
    "object": dict,
}


def operations():
    """Each route's method, path, request and answer, by the name of the Python client's method."""
    document = json.loads((CHECKOUT / "protocols" / "control.openapi.json").read_text())
    found = {}
    for path, methods in _inlined(document["paths"], document).items():
        for method, operation in methods.items():
            query = [each for each in operation.get("parameters", []) if each["in"] == "query"]
            fields = {
                "type": "object",
                "properties": {each["name"]: each["schema"] for each in query},
                "required": [each["name"] for each in query if each.get("required")],
            }
            found[operation["operationId"]] = {
                "method": method.upper(),
                "path": path,
                "request": _json_schema(operation.get("requestBody", {})) or fields,
                "answer": _json_schema(operation["responses"]["200"]),
            }
    return found


def _json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


def _inlined(node, document):
    """Without references and prose."""
    if isinstance(node, list):
        return [_inlined(each, document) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = document["components"][kind][name] | {key: each for key, each in node.items() if key != "$ref"}
    return {
        key: _inlined(each, document)
        for key, each in node.items()
        if not (key == "description" and isinstance(each, str))
    }


def narrowings(old, new, path):
    """The ways in which a request that `old` accepts is refused by `new`, or means something else."""
    if "default" in old and new.get("default", ...) != old["default"]:
        yield f"{path}: the default was {old['default']!r}, and is {new.get('default')!r}"
    for option in old.get("anyOf", [old]):
        yield from min((list(_narrowings(option, other, path)) for other in new.get("anyOf", [new])), key=len)


def _narrowings(old, new, path):
    if new.get("type") not in (None, old.get("type"), old.get("type") == "integer" and "number"):
        yield f"{path}: the type was {old.get('type')}, and is {new['type']}"
        return
    for sign, bounds in ((1, ("minimum", "minItems", "minLength")), (-1, ("maximum", "maxItems", "maxLength"))):
        for bound in bounds:
            if bound in new and (bound not in old or sign * (new[bound] - old[bound]) > 0):
                yield f"{path}: {bound} was {old.get(bound)}, and is {new[bound]}"
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        yield f"{path}: the choices were {old.get('enum')}, and are {new['enum']}"
    for name in set(new.get("required", ())) - set(old.get("required", ())):
        yield f"{path}.{name} has become required"
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from narrowings(field, new["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name} is gone"
    for index in range(len(old.get("prefixItems", ())) + ("items" in old)):
        yield from narrowings(_item(old, index), _item(new, index), f"{path}[{index}]")


def _item(schema, index):
    return next(iter(schema.get("prefixItems", [])[index:]), schema.get("items", {}))


def mismatches(schema, value, path):
    """The fields of an answer that are missing, or of another type. New fields and new choices pass."""
    options = schema.get("anyOf", [schema])
    fitting = [option for option in options if _is_a(option.get("type", "string"), value)]
    if not fitting:
        yield f"{path} is {value!r}, not {' or '.join(option.get('type', 'string') for option in options)}"
    elif isinstance(value, list):
        for each in value:
            yield from mismatches(fitting[0]["items"], each, f"{path}[]")
    elif isinstance(value, dict):
        yield from (f"{path}.{name} is gone" for name in fitting[0].get("required", ()) if name not in value)
        for name, each in value.items():
            if field := fitting[0].get("properties", {}).get(name, fitting[0].get("additionalProperties")):
                yield from mismatches(field, each, f"{path}.{name}")


def _is_a(kind, value):
    return isinstance(value, _TYPES[kind]) and isinstance(value, bool) == (kind == "boolean")


def at_bound(schema, bound):
    """The numeric fields of a request, each at its "minimum" or "maximum". None if it has no such field."""
    schema = schema.get("anyOf", [schema])[0]
    if "properties" in schema:
        fields = {name: at_bound(field, bound) for name, field in schema["properties"].items()}
        return {name: value for name, value in fields.items() if value is not None} or None
    if "prefixItems" in schema:
        return [at_bound(item, bound) for item in schema["prefixItems"]]
    return schema.get(bound)
