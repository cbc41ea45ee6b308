"""A workbook's cell as the spreadsheet shows it, since 007 is often stored as 7."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

from openpyxl.utils.escape import unescape

TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|.')
DIGITS = re.compile(r"([#0,]*)(?:\.(0*)(#*))?")
PLAIN_SIGNS = "$€£¥%+-() "


def as_shown(value: object, number_format: str | None) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        # Excel keeps 15 digits, so 0.1 + 0.2 shows as 0.3.
        number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
        return _formatted(number, number_format or "") or f"{number:f}"
    # How a date is shown depends on the reader's region, so all are given as ISO 8601.
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if isinstance(value, time):
        return value.isoformat("auto" if value.second else "minutes")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return unescape(str(value)).replace("\r\n", "\n")


def _formatted(number: Decimal, number_format: str) -> str | None:
    """Zeros, decimals, thousands, percent and currency. None for any other format."""
    sections = number_format.split(";")
    own_sign = number < 0 and len(sections) > 1
    before = pattern = after = ""
    for token in TOKEN.findall(sections[own_sign]):
        if token in "#0,." and not after:
            pattern += token
        elif (literal := _literal(token)) is None:
            return None
        elif pattern:
            after += literal
        else:
            before += literal
        if token == "%":
            number *= 100
    digits = DIGITS.fullmatch(pattern)
    if not digits or not pattern or digits[1].endswith(","):
        return None
    whole, fixed, optional = digits.groups("")
    with localcontext(rounding=ROUND_HALF_UP):
        text = f"{abs(number):{',' * (',' in whole)}.{len(fixed + optional)}f}"
    units, _, decimals = text.partition(".")
    decimals = decimals.rstrip("0").ljust(len(fixed), "0")
    text = units.zfill(whole.count("0")) + (f".{decimals}" if decimals else "")
    # A section may mark negative numbers by colour alone.
    signed = own_sign and any(sign in before + after for sign in "-(")
    return ("-" if number < 0 and not signed else "") + f"{before}{text}{after}".strip()


def _literal(token: str) -> str | None:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":
        return None if token[1:2] in "<>=" else ""
    if token[0] in '"\\':
        return token[1:].removesuffix('"')
    return token if token in PLAIN_SIGNS else None
