"""Rewords what compilers say about clcoop's macros in terms of what the user wrote."""

import re

# The first row whose patterns match the compiler's text and the user's line gives the message.
_REWORDINGS = [
    (
        r"undeclared identifier 'coop__LIST__[A-Z]+__(\w+)'",
        "",
        r"'\1' is not a list here: declare it as a parameter, COOP_LIST(type, \1)",
    ),
    (
        r"undeclared identifier 'coop__STAGE__[A-Z]+__(\w+)'",
        "",
        r"'\1' has no stage here: declare one with COOP_STAGE_DECLARE(type, \1, slots)",
    ),
    (
        r"'coop__STAGE__SLOTS__.*negative",
        "",
        "a stage needs at least one slot, and must fit in local memory",
    ),
    (
        r"undeclared identifier 'coop__SPARSE__[A-Z]+__(\w+)'",
        "",
        r"'\1' is not declared here: put COOP_SPARSE_DECLARE(\1, share) in the kernel",
    ),
    (
        r"'coop__SPARSE__PLACES__.*negative",
        "",
        "a share has from 1 to 65536 items, and takes two bytes of local memory for each",
    ),
    (r"'coop__pop_type'.*negative", "", "coop_pop needs a pointer to the list's own type"),
    (
        r"coop__must_be_shared",
        "",
        "coop_leader_write needs a target in COOP_LOCAL or global memory",
    ),
    (r"compatible types", "COOP_STAGE_DECLARE", "a stage must have its list's type"),
    (
        r"read-only variable",
        r"coop_(push|pop|reserve|list_set|stage_)",
        r"\g<0>: a list declared const can only be read",
    ),
    (
        r"expected expression",
        r"= *coop_push",
        "coop_push has no value; coop_reserve gives an index",
    ),
    (
        r"too few arguments to function call",
        "COOP_LIST_ARG",
        r"\g<0>: pass a COOP_STAGE as COOP_STAGE_ARG(name)",
    ),
]

# Compilers only warn of these: a list passed on as another type, and one argument too many.
_MISMATCH = re.compile(r"incompatible pointer|discards qualifiers|different sign")
_STRAY_ARGUMENT = re.compile(r"comma operator has no effect|result unused")
_TAKES_A_VALUE = re.compile(r"coop_(push|stage_push|list_set|leader_write)")


def reword(text: str, user_line: str, user_source: str) -> str:
    for said, written, message in _REWORDINGS:
        if (match := re.search(said, text)) and re.search(written, user_line):
            return match.expand(message)
    text = re.sub(r"; did you mean 'coop__\w*'\?", "", text)
    if "COOP_LIST" in user_line and "clcoop/list.h" not in user_source:
        return f"{text}: add #include <clcoop/list.h>"
    name = re.search(r"undeclared identifier '(\w+)'", text)
    if name and re.search(rf"COOP_(LIST|STAGE)\([^,]*, *{name[1]} *\)", user_source):
        return f"{text}: pass a list to a helper as COOP_LIST_ARG({name[1]})"
    return text


def is_fatal_warning(text: str, user_line: str, in_header: bool) -> bool:
    if _MISMATCH.search(text):
        return in_header
    return bool(_STRAY_ARGUMENT.search(text) and _TAKES_A_VALUE.search(user_line))
