"""What wraps an answer: thinking tags, markdown, quotes, LaTeX and JSON."""

import json
import re
from decimal import Decimal

ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|St|Mt|Jr|Inc|Ltd|etc|vs)|\b[A-Za-z]\.\w|\.)\.$")
BLOCK = re.compile(r"(?:```(?:[\w+-]{0,12}[ \r]{0,3}\n)?(.*?)```|\"\"\"(.*?)\"\"\")", re.S)
_WRAPPED = re.compile(
    r"(\*\*|\*|`|\$\$|\$|\"|')((?:(?!\1).)+)\1|“([^”]+)”|「([^」]+)」|«([^»]+)»|\\[(\[](.+)\\[)\]]",
    re.S,
)
_THOUGHT = r"(?:\w{1,8}:)?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"
_TAG = re.compile(
    rf"(?P<opens><\|?(?:begin_of_|start_)?{_THOUGHT}\|?>|\[think(?:ing)?\]|◁think▷"
    r"|<\|channel\|?>(?:analysis|thought))"
    rf"|(?P<closes><(?:\|?/|\|end_(?:of_)?){_THOUGHT}\|?>|\[/think(?:ing)?\]|◁/think▷"
    r"|<channel\|>|<\|channel\|>final<\|message\|>)"
    r"|(?P<answer></?final_answer>)"
    r"|<\|(?:(?:begin_of|end_of|start|end)_(?:solution|response)|return)\|>",
    re.I,
)
_END_OF_TURN = re.compile(
    r"(?:\s?(?:[<\[][|｜][\w▁]+[|｜][>\]]|<(?:/s|eos|end_of_turn|turn\|)>))+\Z"
)
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.I)
_LATEX_GROUP = re.compile(r"\\(?:boxed|text(?:bf)?|math(?:rm|bf))(?=\{)")


def strip_thinking(text: str) -> str:
    """Return the text without its thinking and end-of-turn tokens, or "" if it never ends."""
    kept: list[str] = []
    thinking, answering, at = False, False, 0
    for count, tag in enumerate(_TAG.finditer(text)):
        if not thinking:
            if count <= 2 and not "".join(kept).strip() and parse_json(text[at:]) is not None:
                break  # Tags inside a JSON value are part of it.
            kept.append(text[at : tag.start()])
        at = tag.end()
        if answering or (tag["answer"] and not thinking):
            kept.append(tag[0])
            answering = tag[0].lower() != "</final_answer>"
        elif tag["opens"] or tag["closes"]:
            if tag["closes"] and not thinking:  # Some chat templates open the block themselves.
                kept.clear()
            thinking = bool(tag["opens"])
    text = "" if thinking else ("".join(kept) + text[at:]).strip()
    # A server with the wrong chat template leaves these in. After <s>, </s> is HTML.
    stray = "<s>" not in text and _END_OF_TURN.search(text, max(0, len(text) - 100))
    return text[: stray.start()].rstrip() if stray else text


def unwrap(text: str) -> str:
    """Remove the markdown, quotes or LaTeX around an answer, and a sentence's full stop."""
    text = text.strip()
    for _ in range(6):
        before, text = text, _without_full_stop(text)
        if found := BLOCK.fullmatch(text) or _WRAPPED.fullmatch(text):
            text = found[found.lastindex or 0].strip() or text
        elif (group := _LATEX_GROUP.match(text)) and text.endswith("}"):
            inner = braced(text, group.end())
            text = inner.strip() if group.end() + len(inner) + 2 == len(text) else text
        if text == before:
            break
    return text


def parse_json(text: str) -> dict[str, object] | list[object] | None:
    """Return the JSON object or array that the text is, if it is one."""
    try:
        value = json.loads(without_half_characters(text), parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def without_half_characters(source: str) -> str:
    """JSON text without the escapes for half an emoji, which could never be saved or sent."""
    return _SURROGATES.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], source)


def answer_key(data: dict[str, object]) -> str | None:
    """Return the key under which a JSON object holds an answer."""
    keys = {re.sub(r"[ _-]", "", key).lower(): key for key in data}
    names = ("finalanswer", "answer", "correctanswer", "réponse", "respuesta", "antwort", "答案")
    return next((keys[name] for name in names if name in keys), None)


def json_text(value: object) -> str:
    """Write a JSON value as an answer: strings unquoted, numbers as they were typed."""
    if isinstance(value, str | Decimal):
        return str(value).strip()
    return json.dumps(value, ensure_ascii=False, default=float)


def braced(text: str, start: int) -> str:
    """Return what the brace at `start` encloses, or "" if it is not closed soon."""
    depth = 0
    for position in range(start, min(len(text), start + 2000)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if depth == 0:
            return text[start + 1 : position]
    return ""


def _without_full_stop(text: str) -> str:
    if len(text) < 2 or text[-1] not in ".。" or text[-2].isspace():
        return text
    several_sentences = re.search(r"[a-z]{3}[.!?]\s|。.", text)
    return text if several_sentences or ABBREVIATION.search(text[-6:]) else text[:-1]
