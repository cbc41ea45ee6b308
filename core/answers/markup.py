"""Recognise what models put around an answer: thinking, markers, markdown and stock phrases."""

import re
from typing import Any

from induct_learn.core.answers.json_parsing import parse_json, parse_loose_json

NOTHING = ("", "none", "null", "n/a")  # ways to say that there was nothing to find
_ASIDE = r"(?i)reason|expla|thought|rational|justif|confiden"  # a key that holds no answer
RETRACTION = re.compile(r"\b(?:wait|correction|mistake|oops|actually|that(?:'s| is) wrong)\b", re.I)
PLACEHOLDER = re.compile(
    r"[<\[{](?:(?:your|the|final|insert)[ _]){0,3}answer(?:[ _]\w+){0,3}[>\]}]|your answer here"
    r"|[\"”]? ?(?:and|followed by) the answer\.?|(?:final )?answer:",
    re.I,
)
REFUSAL = re.compile(
    r"(?:(?:I[’']m |I am )?sorry|I apologi[sz]e|unfortunately|as an AI[\w ]{0,20})?[,. ]{0,2}"
    r"(?:but )?I(?: can[’']?t| cannot| can not| won[’']t|(?: am|[’']m) (?:unable|not able) to)"
    r" (?:help(?! but| it)|assist|answer|provide|comply|do that|fulfil|determine|solve|process)"
    r"|as an AI\b|(?:抱歉|对不起)，我(?:无法|不能)"
    r"|(?:je suis )?désolé, (?:mais )?je ne peux pas|lo siento, (?:pero )?no puedo",
    re.I,
)
# An answer can read like a refusal, as a translation may. Where the model gives it as its
# answer, only the stock phrase about the request itself is one.
STOCK_REFUSAL = re.compile(
    rf"(?:{REFUSAL.pattern})(?: with)? (?:th(?:at|is)|(?:that|this|your) (?:request|question))\.?",
    re.I,
)

_FINAL = (
    r"final[ _]answer|réponse finale|respuesta final|(?:endgültige|finale) antwort|endantwort"
    r"|最[终終]答案|最終的?な?(?:回答|解答|答え)"
)
_PLAIN = r"(?:correct )?answer|réponse|respuesta|antwort|(?:正确)?答案|答え?|回答|解答"
_LINE_START = r"^[ \t>#*_-]{0,12}"
_COLON = r"[*_ \xa0]{0,4}[:：](?:(?:__?|\*)(?=\s))?"
_ALONE = r"[*_ \r]{0,4}$"
# Every repeat is bounded, so a reply that loops is still read in linear time.
MARKER = re.compile(
    # Final answer:
    rf"(?P<final>(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})(?:my )?(?:{_FINAL}){_COLON}"
    rf"|{_LINE_START}(?:(?:{_FINAL})(?:{_ALONE}|\*\*(?! is)| [-–—=] )|\[(?:{_FINAL})\]:?)"
    r"|<final_answer>(?=[^<]{1,200}\Z)(?! tag))"
    # Answer:
    rf"|(?P<heading>(?:\*\*)?(?:{_FINAL}){_COLON}|(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})"
    rf"(?:(?:{_PLAIN}){_COLON}|\[answer\]:?|\*\*answer\*\*)|{_LINE_START}(?:{_PLAIN}){_ALONE})"
    # the answer is
    r"|(?P<phrase>(?:\b(?:(?:the|my|our) (?:\*\*)?(?:(?:final|correct|right|best) ){0,2}|final )"
    r"answer(?: to (?:the|this|your) \w{1,12})?(?:\*\*)? (?:is|would be|should be|must be)\b"
    r"|\bthe (?:correct|right|best) (?:option|choice) is\b|^answer is\b|\bthe answer(?=:)"
    r"|\bla (?:bonne )?réponse (?:finale |correcte )?est\b|\bla respuesta (?:final |correcta )?es\b"
    r"|\bdie (?:endgültige |richtige )?antwort (?:ist|lautet)\b|(?:最[终終]|正确)?答案[是为為]"
    rf"|(?:最終的な)?(?:答え|正解)は、?)(?:{_COLON})?)"
    # \boxed{...}, unless an alternative follows it
    r"|(?P<box>\\boxed(?=\{)(?!.{0,200}\}[ $\\)]{1,4}or ))",
    re.I | re.M,
)

BLOCK = re.compile(r"(?:```(?:[\w+-]{0,12}[ \r]{0,3}\n)?(.*?)```|\"\"\"(.*?)\"\"\")", re.S)
BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"  # with two more levels inside
_WRAPPED = re.compile(
    r"(\*\*|\*|`|\$\$|\$|\"|')((?:(?!\1).)+)\1|“([^”]+)”|「([^」]+)」|«([^»]+)»|\\[(\[](.+)\\[)\]]"
    rf"|\\(?:boxed|text(?:bf)?|math(?:rm|bf)){BRACED}",
    re.S,
)
# After an abbreviation, or in a text of several sentences, the last full stop is the answer's own.
_OWN_FULL_STOP = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|St|Mt|Jr|Inc|Ltd|etc|vs)|\b[A-Za-z]\.\w|[.\s]|^)[.。]\Z"
    r"|[a-z]{3}[.!?]\s|。."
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


def strip_thinking(text: str) -> str:
    """Return the text without its thinking and end-of-turn tokens, or "" if it never ends."""
    kept, at = "", 0
    thinking = answering = False
    for count, tag in enumerate(_TAG.finditer(text)):
        if not thinking:
            if count <= 2 and not kept.strip() and parse_json(text[at:]):
                break  # Tags inside a JSON value are part of it.
            kept += text[at : tag.start()]
        at = tag.end()
        if answering or (tag["answer"] and not thinking):
            kept += tag[0]
            answering = tag[0].lower() != "</final_answer>"
        elif tag["opens"] or tag["closes"]:
            if tag["closes"] and not thinking:  # Some chat templates open the block themselves.
                kept = ""
            thinking = bool(tag["opens"])
    text = "" if thinking else (kept + text[at:]).strip()
    # A server with the wrong chat template leaves these in. After <s>, </s> is HTML.
    return text if "<s>" in text else (text[:-100] + _END_OF_TURN.sub("", text[-100:])).rstrip()


def unwrap(text: str) -> str:
    """Remove the markdown, quotes or LaTeX around an answer, and a sentence's full stop."""
    text = text.strip()
    for _ in range(6):
        before = text
        if text.endswith((".", "。")) and not _OWN_FULL_STOP.search(text):
            text = text[:-1]
        if found := BLOCK.fullmatch(text) or _WRAPPED.fullmatch(text):
            text = found[found.lastindex or 0].strip() or text
        if text == before:
            break
    return text


def unboxed(given: Any) -> Any:
    """Return the value inside `{"label": ...}`, `<answer>...</answer>` or a JSON text."""
    if isinstance(given, str):
        given = re.sub(r"\A\s*<(\w+)>([^<]*)</\1>\s*\Z", r"\2", given)
        if (data := parse_loose_json(unwrap(given))) is not None:
            given = data
    if isinstance(given, dict):
        values = [given[name] for name in given if not re.search(_ASIDE, name)]
        return values[0] if len(values) == 1 else given
    return given
