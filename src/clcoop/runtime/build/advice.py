"""Rewords what compilers say about clcoop's macros in terms of what the user wrote."""

import re

from clcoop.runtime.launch.kinds import KINDS

# What follows a name that a call's macro has made coop__KEY__PART__name of, in vain.
_UNDECLARED = {
    "STAGE": "has no stage here: declare one with COOP_STAGE_DECLARE(type, {0}, slots)",
    "SPARSE": "is not declared here: put COOP_SPARSE_DECLARE({0}, share) in the kernel",
    "BLOCKS": "is no arena or heap here: declare it as COOP_ARENA({0}) or COOP_HEAP({0})",
    "HASH": "is no set or map here: declare it as COOP_SET(key_type, {0}) or"
    " COOP_MAP(key_type, value_type, {0})",
    "ROW": "has no open row here: open one with COOP_ROW_OPEN(type, {0}, row)",
} | {
    key: f"{kind.if_undeclared} {kind.declaration(kind.types, '{0}')}"
    for key, kind in KINDS.items()
}

_REF_AS_POINTER = r"(integer to pointer|pointer to integer) conversion"
_TAKES_OR_GIVES_A_REF = r"coop_(malloc|free|deref|arena_alloc)"
_DROPPED = r"comma operator has no effect|result unused"
FOR_DROPPED_VALUE = "a comma drops a value here. Write a vector as (int2)(a, b)"
_TAKES_A_VALUE = r"coop_(\w*push|list_set|leader_write|set_|map_)"

# The first pattern that matches the compiler's text gives the message.
_REWORDINGS = {
    r"'coop__STAGE__SLOTS__.*negative": "a stage needs at least one slot, and must fit in local"
    " memory",
    r"'coop__SPARSE__PLACES__.*negative": "a share has from 1 to 65536 items, and takes two bytes"
    " of local memory for each",
    r"'coop__SPARSE__NO_GRID__.*negative": "sparse.h shares items among all groups, and not all"
    " take part in a grid: use COOP_FOR",
    r"__needs_a_slot'.*negative": "bins need at least one slot",
    r"__counts_need_ulong'.*negative": "COOP_BINS_COUNTER_BITS needs COOP_BINS_TYPE ulong",
    r"'coop__items'.*negative": "an open row must have its Ragged's type",
    r"'coop__words'.*negative": "a key may have at most 64 bytes",
    r"'coop__pop_type'.*negative": "coop_pop needs a pointer to the list's own type",
    r"__fits_a_grid_slot'.*negative": "COOP_GRID_TYPE may have at most 128 bytes",
    r"redefinition of parameter 'coop__GRID__": "a kernel takes one grid or one worklist, which is"
    " a grid too",
    r"coop__must_be_shared": "coop_leader_write needs a target in COOP_LOCAL or global memory",
}
# The same, where a second pattern must match the user's line.
_REWORDINGS_BY_LINE = {
    ("redefinition", "COOP_ROW_OPEN"): "each COOP_ROW_OPEN of one Ragged needs a block of its own",
    ("ignoring return value", "coop_grid_join"): "a group that takes no part must return: write"
    " `if (!coop_grid_join(name)) return;`",
    ("array size is negative", "COOP_FOR_LIST"): "COOP_FOR_LIST shares a list among all work-items,"
    " so it cannot stand in another shared loop, or in a kernel with a grid: write a plain `for`,"
    " or a grid's COOP_FOR, up to coop_list_size",
    ("array size is negative", r"COOP_(FOR|DRAIN)|coop_grid_sync|coop_worklist_next"): "the whole"
    " grid must reach this, so it cannot stand in the body of a COOP_FOR or a drain: for an inner"
    " loop, write a plain `for` or use COOP_FOR_NESTED",
    (
        "expected ",
        r"COOP_FOR(_NESTED|_LIST)?\(\s*\w+\s*,\s*\w+\s+\w+\s*[,)]",
    ): "give the index's name alone: it is a long",
    (r"undeclared identifier '(\w+)'", r"COOP_DRAIN\w*\(\s*\w+\s*,\s*\w+\s*[,)]"): r"\g<0>: declare"
    r" the item with its type, as in `int \1`",
    (_REF_AS_POINTER, _TAKES_OR_GIVES_A_REF): "a coop_ref is not a pointer: keep the coop_ref, and"
    " get the pointer from coop_deref",
    ("compatible types", "COOP_STAGE_DECLARE"): "a stage must have its list's type",
    ("read-only variable", r"coop_(push|pop|reserve|list_set|list_at|stage_)"): r"\g<0>: a list"
    " declared const can only be read",
    ("read-only variable", r"coop_(set|map)_"): r"\g<0>: const keys cannot be added or erased, and"
    " const values cannot be changed",
    (
        "expected '}'|too many arguments provided",
        r"coop_map_(insert|find|claim)",
    ): r"\g<0>: put a key that has"
    " commas in parentheses",
    (r"expected '\)'|too many arguments provided", _TAKES_A_VALUE): r"\g<0>: the call takes one"
    " value, so look for a stray comma. Put a struct's literal in parentheses, and write a vector"
    " as (int2)(a, b)",
    ("not assignable", "coop_map_find"): r"\g<0>: change a value through coop_map_at",
    ("not assignable", "coop_list_get"): r"\g<0>: change an item through coop_list_at",
    ("expected expression", r"= *coop_push"): "coop_push has no value; coop_reserve gives an index",
    ("too few arguments to function call", "COOP_LIST_ARG"): r"\g<0>: pass a COOP_STAGE as"
    " COOP_STAGE_ARG(name)",
}

_MISMATCH = r"incompatible pointer types|discards qualifiers|converts between pointers to integer"
# What is an error only because of source.py's STRICT.
STRICTNESS = re.compile(rf"{_MISMATCH}|{_REF_AS_POINTER}|{_DROPPED}|ignoring return value")
_PASSED_ON = re.compile(r"'typeof ?\(coop__[A-Z]+__[A-Z]+__(\w+) \+ 0\)' \(aka ('.*?')\)")


def reword(text: str, user_line: str, user_source: str) -> str:
    part = re.search(r"undeclared identifier 'coop__([A-Z]+)__[A-Z]+__(\w+)'", text)
    if part and part[1] in _UNDECLARED:
        return f"'{part[2]}' {_UNDECLARED[part[1]].format(part[2])}"
    if passed := _PASSED_ON.search(text):
        text = text.replace(passed[0], passed[2])
        return f"{text}: the helper must take the types that '{passed[1]}' has here"
    on_any_line = {(said, ""): message for said, message in _REWORDINGS.items()}
    for (said, written), message in (on_any_line | _REWORDINGS_BY_LINE).items():
        if (match := re.search(said, text)) and re.search(written, user_line):
            return match.expand(message)
    text = re.sub(r"; did you mean 'coop__\w*'\?", "", text)
    name = re.search(r"undeclared identifier '(\w+)'", text)
    for key, kind in KINDS.items():
        headers = "|".join(
            each.header for each in KINDS.values() if key in (each.macro, each.shares)
        )
        if f"COOP_{key}(" in user_line and not re.search(rf"clcoop/({headers})\.h", user_source):
            return f"{text}: add #include <clcoop/{kind.header}.h>"
        start = rf"COOP_({key}|{kind.other_macro})\({'[^,]*,' * len(kind.types)}"
        if name and re.search(rf"{start} *{name[1]} *\)", user_source):
            if key == "LIST" and re.search(rf"\b{name[1]} *\[", user_line):
                return f"{text}: read a list's item by coop_list_get({name[1]}, index)"
            return f"{text}: pass the {key.lower()} to a helper as COOP_{key}_ARG({name[1]})"
    return text


def drops_a_value(text: str, macros: str) -> bool:
    """Whether a message is of a comma within a key or a value. It arose within `macros`."""
    is_unused = re.search(rf"{_DROPPED}|ignoring return value .* (const|pure) attribute", text)
    return bool(is_unused and re.search(_TAKES_A_VALUE, macros))


def is_misuse(text: str, user_line: str, in_header: bool) -> bool:
    """Whether a message of `STRICTNESS` is about clcoop's calls, and not the user's own code."""
    if re.search(_DROPPED, text):
        return False  # unless it drops a value
    if re.search(_MISMATCH, text):
        return in_header or re.search(r"'.*\bcoop_(?!ref\b)", text) is not None
    if re.search(_REF_AS_POINTER, text):
        return "coop_ref'" in text or re.search(_TAKES_OR_GIVES_A_REF, user_line) is not None
    return in_header or "coop_grid_join" in user_line
