"""Compares what a release gave with what we give now. Additions pass."""

import math

_TOLERANCE = 0.005  # m or rad, for what has settled under the physics


def outline(value, varying=()):
    """The value with each number replaced by its type, as are the strings under the `varying` keys."""
    if isinstance(value, dict):
        return {
            key: "<string>" if key in varying and isinstance(each, str) else outline(each, varying)
            for key, each in value.items()
        }
    if _is_vector(value):
        return f"<{len(value)} numbers>"
    if isinstance(value, list | tuple):
        parts = [outline(each, varying) for each in value]
        return [part for index, part in enumerate(parts) if part not in parts[:index]]
    if _is_number(value):
        return "<integer>" if isinstance(value, int) else "<number>"
    return value


def assert_kept(pinned, now):
    lost = list(_losses(pinned, now, ""))
    assert not lost, "\n".join(["this no longer is as the release had it:", *lost])


def _losses(pinned, now, path):
    if isinstance(pinned, dict) and isinstance(now, dict):
        for key, each in pinned.items():
            yield from _losses(each, now[key], f"{path} > {key}") if key in now else [f"{path} > {key} is gone"]
    elif isinstance(pinned, list) and isinstance(now, list) and not _is_vector(pinned):
        for each in pinned:
            misses = [list(_losses(each, other, path)) for other in now]
            if all(misses):
                yield from min(misses, key=len) if misses and isinstance(each, dict) else [f"{path} lacks {each!r}"]
    elif not _same(pinned, now):
        yield f"{path} was {pinned!r}, and is {now!r}"


def _same(pinned, now):
    if _is_vector(pinned) and _is_vector(now):
        return len(pinned) == len(now) and all(map(_same, pinned, now))
    if _is_number(pinned) and _is_number(now):
        return math.isclose(pinned, now, abs_tol=_TOLERANCE)
    return (type(pinned), pinned) == (type(now), now) or (pinned, now) == ("<number>", "<integer>")


def _is_number(value):
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_vector(value):
    return isinstance(value, list | tuple) and len(value) > 0 and all(map(_is_number, value))
