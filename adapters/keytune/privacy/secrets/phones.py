"""Telephone numbers, in lower-case text.

Almost any nine digits can be dialled somewhere. So a number also needs a plus, a word such as "call", or the
grouping of a country in which it exists. The countries' numbering plans come from phonenumbers.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_FEWEST, _MOST = 7, 15  # digits

_HOUR = r"(?:[01]\d|2[0-4])(?:00|15|30|45)"
_QUANTITY = re.compile(
    r"(?=[\d$€£¥])(?<![\d+])(?<!\d[./-])(?:"
    r"(?:[0-3]?\d[./-][0-3]?\d[./-](?:19|20)?\d\d|(?:1\d|20)\d\d[./-][01]?\d[./-][0-3]?\d)"  # a date
    r"|\d\d?:\d\d(?::\d\d)?|\d\d?\.\d\d ?- ?\d\d?\.\d\d"  # times
    rf"|(?<!\d ){_HOUR} ?[\u2013-] ?{_HOUR}"
    r"|(?<!\d )(?:1[5-9]|20)\d\d(?:[ /\u2013-]{1,3}(?:1[5-9]|20)\d\d){1,9}"  # years
    r"|[1-9]\d{0,2}(?:,\d{3}){1,9}|[1-9]\d?(?:\.\d{3}){2,9}|(?:0|[1-9]\d{0,8})\.\d{1,30}"  # amounts
    r"|(?!\d\d(?:\.\d\d){3}\b)\d{1,3}(?:\.\d{1,3}){3}"  # a version, or a computer's address
    r"|[$€£¥] ?\d{1,30}|\d{1,30} ?[$€£%]"
    r")(?![./-]?\d)"
)
_NUMBER = re.compile(r"(?:(?<!\d)(?<!\d )\+ ?\(?|\()?\d(?:[ ()./\u2010-\u2015-]{0,3}+\d){6,}+")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?\(?[2-9]\d\d\)?[ .-]{0,2}\d{3}[ .-]\d{4}|[2-9]\d\d-(?!\d\d00)\d{4}")
_NO_PHONE_IN_DATA = re.compile(r"\d+ ?[/-] ?\d+|\d\d(?: \d\d)+|\d{3}(?: \d{3})+")  # an id or a sum; a list
_DIGITS = re.compile(r"\d+")
_CUE = re.compile(
    r"phone|mobil|whatsapp|landline|hotline"
    r"|\b(?:call(?:ing)?|called (?:me|from)|te?xt|sms|ring|dial|reach|contact|cell|fax|h/?p"
    r"|ph|mob|t[eé]l|viber|signal|paynow|ruf|anrufen|m[oó]vil|celular|portable|appelle|ll[aá]mame)(?![a-z])"
    r"|(?:\b(?:my|your|ur|his|her|our|their|new|this|home|work|office)|'s) (?:number|num|no\b|#)"
    r"|nummer|num[eé]ro|número|handy|tel[eé]f|номер|тел\b|телефон|звони|電話|电话|手机|携帯|전화"
)
_CUE_BEFORE, _CUE_AFTER = 100, 25  # characters
_IN_A_SUM = re.compile(r"[\d)] ?[*+=^\xd7\xf7] ?$|[a-z_]-$")
_LINK = re.compile(r"(?:wa\.me/|[?&]phone=)\+?\d{8}")


class _Plan(NamedTuple):
    """One country's numbers, without the `prefix` that is dialled before them at home."""

    prefix: str
    needs_prefix: bool
    numbers: re.Pattern[str]
    groupings: list[re.Pattern[str]]


def holds_phone(lower: str, is_data: bool) -> bool:
    if not _NUMBER.search(lower):
        return False
    text = _QUANTITY.sub("_", lower)
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        cued = bool(_CUE.search(text, max(0, start - _CUE_BEFORE), end + _CUE_AFTER))
        if not cued and _IN_A_SUM.search(text[max(0, start - 4) : start]):
            continue
        if any(_is_phone(number, cued, is_data) for number in _readings(match[0])):
            return True
    return False


def links_to_phone(lower: str) -> bool:
    return bool(_LINK.search(lower))


def _readings(run: str) -> Iterator[str]:
    """Another number may stand next to it, as in `call 202 555 0143 24/7`."""
    yield run
    parts = run.split(" ")
    if len(parts) > 1:
        yield from dict.fromkeys(parts)
        if len(parts[-1]) <= 2 < len(parts[0]) or len(run) > _MOST:
            yield " ".join(parts[:-1])
        if len(run) > 2 * _MOST - 10:
            yield " ".join(parts[: len(parts) // 2])


def _is_phone(number: str, cued: bool, is_data: bool) -> bool:
    groups = _DIGITS.findall(number)
    digits = "".join(groups)
    if not _FEWEST <= len(digits) <= _MOST:
        return False
    if number[0] == "+" or digits.startswith("00"):
        return cued or _is_international(digits.removeprefix("00"))
    if digits[0] != "0" and len(groups[-1]) <= 2 and max(map(len, groups)) >= 6:
        return False  # an id with a suffix
    if cued:
        return not digits.endswith("00000")
    if _NORTH_AMERICAN.fullmatch(number):  # even if there is no such area
        return True
    if _is_round_or_a_range(groups) or len(groups[-1]) == 1 or number.count("/") > 1:
        return False
    if is_data and (digits[0] != "0" or len(digits) < 9) and _NO_PHONE_IN_DATA.fullmatch(number):
        return False
    if len(groups) > 1 and _is_grouped_as_one(groups):
        return True
    is_likely = not is_data or (digits[0] == "0" and (len(groups) > 1 or len(digits) in (10, 11)))
    return is_likely and len(digits) >= max(8, 2 * len(groups)) and _can_be_dialled(digits)


def _is_round_or_a_range(groups: list[str]) -> bool:
    if "".join(groups).endswith("0000") or all(group.endswith(("00", "50")) for group in groups[-2:]):
        return groups[0][0] != "0"
    return len(groups) == 2 and groups[0][0] != "0" and 0 < int(groups[1]) / int(groups[0]) - 1 < 0.1


def _is_international(digits: str) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_possible_number(phonenumbers.parse(f"+{digits}"))
    except phonenumbers.NumberParseException:
        return False


def _is_grouped_as_one(groups: list[str]) -> bool:
    written = " ".join(groups)
    return any(
        plan.numbers.fullmatch(national.replace(" ", ""))
        for plan in _plans_with(tuple(map(len, groups)))
        for national in _without_prefix(written, plan)
        if any(grouping.fullmatch(national) for grouping in plan.groupings)
    )


def _can_be_dialled(digits: str) -> bool:
    return any(
        plan.numbers.fullmatch(national) for plan in _plans() for national in _without_prefix(digits, plan)
    )


def _without_prefix(number: str, plan: _Plan) -> Iterator[str]:
    if plan.prefix and number.startswith(plan.prefix):
        yield number.removeprefix(plan.prefix).lstrip()
    if not plan.needs_prefix:
        yield number


@cache
def _plans_with(lengths: tuple[int, ...]) -> list[_Plan]:
    """Those that may group a number so. A data set's ids mostly have a shape that none has."""

    def fits(plan: _Plan) -> bool:
        shape = " ".join("0" * length for length in lengths)
        forms = shape, shape[len(plan.prefix) :].lstrip()
        return any(grouping.fullmatch(form) for grouping in plan.groupings for form in forms)

    return list(filter(fits, _plans()))


@cache
def _plans() -> list[_Plan]:
    import phonenumbers

    plans = []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        country = phonenumbers.PhoneMetadata.metadata_for_region(region)
        assert country
        kinds = (kind.national_number_pattern for kind in (country.mobile, country.fixed_line) if kind)
        formats = country.number_format
        plans.append(
            _Plan(
                prefix=country.national_prefix or "",
                needs_prefix=bool(country.national_prefix)
                and all(
                    form.national_prefix_formatting_rule and not form.national_prefix_optional_when_formatting
                    for form in formats
                ),
                numbers=re.compile("|".join(filter(None, kinds))),
                groupings=[re.compile(str(form.pattern).replace(")(", ") (")) for form in formats],
            )
        )
    return plans
