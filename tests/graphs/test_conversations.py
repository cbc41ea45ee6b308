"""Messages mean the same in every form, and teach an agent its choice of tool."""

import asyncio
import json

import pytest
from agents import agent_with, with_an_agent
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
    messages_to_dict,
)
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from langsmith_standin import langsmith  # noqa: F401
from manual import run_example
from scripted import MODEL, PAIRS, TASK, Scripted

from induct_learn import Example, InductLearnError, Prompt, learn
from induct_learn.core.files.examples import read_examples
from induct_learn.graphs import as_middleware, as_node, as_runnable, as_tool, build_graph
from induct_learn.graphs.adapters import question_in

FORMS = {
    "objects": list,
    "openai": convert_to_openai_messages,
    "dumped": lambda messages: [message.model_dump() for message in messages],
    "stored": messages_to_dict,
    "serialised": dumpd,
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def track(order: str) -> str:
    """Find out where an order is."""
    return "At the depot."


def call_person() -> str:
    """Hand the customer over."""
    return "Done."


def calling(name, text="", **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": "call_1"}])


TRACKED = [
    HumanMessage("Where is A12?"),
    calling("track", "One moment.", order="A12"),
    ToolMessage("At the depot.", tool_call_id="call_1"),
    AIMessage("It is at the depot."),
]
HANDED_OVER = [HumanMessage("Get me a manager"), calling("call_person")]
CALL = '[{"name": "track", "args": {"order": "A12"}}]'
SO_FAR = f"user: Where is A12?\n\nassistant: One moment.\n{CALL}\n\ntool: At the depot."
DECISIONS = {"Where is A12?": CALL, SO_FAR: "[]", "Get me a manager": '[{"name": "call_person"}]'}


def confirmed(wish, *reply):
    return [HumanMessage(wish), AIMessage("Sure?"), HumanMessage("Yes"), *map(AIMessage, reply)]


def shown(prompt):
    return {example.input: example.answer for example in prompt.demonstrations}


@each_form
def test_every_form_is_the_same_question(provider, form):
    provider.respond = Scripted({"": "fine"})
    prompt, messages = Prompt(task=TASK, conversation=True), form(TRACKED[:3])
    prompt.ask(messages, model=MODEL)
    prompt.ask({"messages": messages}, model=MODEL)
    prompt.batch([messages], model=MODEL)
    as_runnable(prompt, model=MODEL).invoke(messages)
    build_graph("few-shot").invoke(
        {"prompt": prompt.to_dict(), "questions": [{"messages": messages}]},
        context={"model": MODEL},
    )
    assert [request.last for request in provider.requests] == [SO_FAR] * 5


@each_form
def test_every_form_is_the_same_example(form, tmp_path):
    chat = form(TRACKED)
    sources = [[chat], [{"messages": chat}], [(chat[:3], chat[3])]]
    if form is not list:
        (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": chat}))
        sources.append(tmp_path / "chats.jsonl")
    for source in sources:
        [example] = read_examples(source)
        assert (example.input, example.output) == (SO_FAR, "It is at the depot.")


_TEXT = st.text("ab é:\n{", min_size=1).filter(str.strip)
_MESSAGE = st.one_of(
    *(st.builds(kind, _TEXT) for kind in (HumanMessage, AIMessage, SystemMessage)),
    st.builds(calling, st.just("track"), _TEXT | st.just(""), order=_TEXT),
    st.builds(ToolMessage, _TEXT, tool_call_id=st.just("call_1")),
)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(_MESSAGE, max_size=4), _TEXT)
def test_an_adapter_sends_what_a_row_teaches_whatever_the_form(earlier, last):
    messages, prompt = [*earlier, HumanMessage(last)], Prompt(task=TASK, conversation=True)
    texts = {question_in(prompt, form(messages)).input for form in FORMS.values()}
    texts |= {read_examples([(form(messages), "x")])[0].input for form in FORMS.values()}
    assert len(texts) == 1


_KEY = st.sampled_from(
    ["role", "type", "content", "data", "tool_calls", "function", "args", "additional_kwargs"]
)
_ANYTHING = st.recursive(
    st.sampled_from([None, 1, "user", "ai", "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEY, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(_KEY, _ANYTHING))
def test_a_malformed_message_is_read_or_named(fields):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant"} | fields]
    try:
        [example] = read_examples([{"messages": chat}])
    except InductLearnError as error:
        assert "example 1" in str(error)
    else:
        assert "Hi" in example.input


@pytest.mark.parametrize(
    "answer",
    [
        [{"type": "tool", "content": "hammer"}],
        [{"type": "human", "content": "Ada", "age": 36}],
        [("model", "X200"), ("user", "Ada")],
        [["user", "Ada"]],
    ],
)
def test_data_that_only_looks_like_messages_stays_data(answer):
    [example] = read_examples([{"input": "Extract", "output": answer}])
    assert example.output == json.dumps(answer)


def test_an_assistants_hidden_reasoning_is_left_out_and_its_call_kept_once():
    blocks = [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "call_1", "name": "track", "input": {"order": "A12"}},
    ]
    older = {"function_call": {"name": "track", "arguments": '{"order": "A12"}'}}
    for reply in (
        calling("track", blocks, order="A12"),
        {"role": "assistant", "content": blocks},
        AIMessage("One moment.", additional_kwargs=older),
    ):
        assert read_examples([[TRACKED[0], reply, *TRACKED[2:]]])[0].input == SO_FAR


@each_form
@pytest.mark.parametrize("end", [2, 3])
def test_a_closing_tool_call_is_never_dropped(form, end):
    with pytest.raises(InductLearnError, match=r"example 1 ends with .* `tools`"):
        read_examples([{"messages": form(TRACKED[:end])}])


def test_a_prompt_learned_from_conversations_is_given_the_conversation(provider, tmp_path):
    chats = [confirmed("Cancel it", "cancel"), confirmed("Upgrade me", "upgrade")]
    learn(chats, TASK, method="zero-shot", model=MODEL).save(tmp_path / "prompt.yaml")
    prompt = Prompt.load(tmp_path / "prompt.yaml")
    provider.respond = with_an_agent(Scripted({"": "cancel"}))
    state = {"messages": confirmed("Stop my plan")}
    as_node(prompt, model=MODEL).invoke(state)
    agent_with(as_tool(prompt, model=MODEL)).invoke(state)
    asked = [request.last for request in provider.requests if request.model != "agent"]
    assert asked == ["user: Stop my plan\n\nassistant: Sure?\n\nuser: Yes"] * 2


def test_a_prompt_learned_from_lone_messages_is_given_the_last(provider):
    chats = [[HumanMessage(text), AIMessage(team)] for text, team in PAIRS]
    prompt = learn(chats, TASK, method="few-shot", model=MODEL)
    assert question_in(prompt, confirmed("Stop my plan")).input == "Yes"


@pytest.mark.parametrize(
    ("form", "kind"),
    [(list, lambda function: function), (dumpd, tool), (FORMS["openai"], convert_to_openai_tool)],
)
def test_each_decision_of_a_conversation_is_an_example(form, kind):
    chats = [form([SystemMessage("Be kind"), *chat]) for chat in (TRACKED, HANDED_OVER)]
    tools = [kind(track), kind(call_person)]
    assert shown(learn(chats, TASK, method="few-shot", tools=tools, model=MODEL)) == DECISIONS


def test_a_choice_of_tool_learned_from_first_turns_is_still_shown_the_later_ones():
    prompt = learn([TRACKED[:2]], TASK, method="few-shot", tools=[track], model=MODEL)
    assert question_in(prompt, TRACKED[:3]).input == SO_FAR


def test_the_choice_of_tool_is_held_to_the_tools_schemas(provider):
    chats, tools = [TRACKED, HANDED_OVER], [track, call_person]
    prompt = learn(chats, TASK, method="few-shot", tools=tools, model=MODEL)
    provider.respond = lambda request: f'{{"answer": {CALL}}}'
    assert prompt.ask("And A12?", model=MODEL).value == json.loads(CALL)
    [request] = provider.requests
    calls = request.schema["properties"]["answer"]["items"]["anyOf"]
    assert [call["properties"]["name"]["enum"] for call in calls] == [["track"], ["call_person"]]
    assert "Find out where an order is." in request.texts[0]


@pytest.mark.parametrize(
    ("chats", "tools", "message"),
    [
        ([HANDED_OVER], [track], r'example 1 \(message 2\) calls "call_person"'),
        ([[HumanMessage("A12?"), calling("track", id="A12")]], [track], r"message 2\).*order"),
        ([TRACKED[:1]], [track], "no examples"),
        (PAIRS, [track], "not just a conversation"),
        ([TRACKED], [{"type": "web_search"}], "Tool 1 cannot be read"),
    ],
)
def test_conversations_that_do_not_fit_the_tools_are_named(chats, tools, message):
    with pytest.raises(InductLearnError, match=message):
        learn(chats, TASK, method="few-shot", tools=tools, model=MODEL)


def test_an_agents_traced_input_and_output_are_one_conversation():
    rows = [
        {"input": TRACKED[:1], "output": TRACKED},
        {"input": HANDED_OVER[:1], "output": HANDED_OVER[1:]},
    ]
    prompt = learn(rows, TASK, method="few-shot", tools=[track, call_person], model=MODEL)
    assert shown(prompt) == DECISIONS


@pytest.mark.parametrize("form", list(FORMS.values())[1:], ids=list(FORMS)[1:])
def test_a_dataset_of_chats_or_of_a_models_runs_gives_the_text(langsmith, form):  # noqa: F811
    *asked, reply = form(TRACKED)
    langsmith.add_dataset("chats", [({"input": asked}, {"output": reply})])
    langsmith.add_dataset(
        "runs", [({"messages": [asked]}, {"generations": [[{"message": reply}]]})]
    )
    for name in "chats", "runs":
        assert read_examples(f"langsmith:{name}") == [Example(SO_FAR, "It is at the depot.")]


def test_rows_that_carry_their_tools_teach_them_from_the_command_line(cli, tmp_path):
    tools = list(map(convert_to_openai_tool, [track, call_person]))
    rows = [{"messages": FORMS["openai"](chat), "tools": tools} for chat in (TRACKED, HANDED_OVER)]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = cli("learn", "chats.jsonl", "--task", TASK, "--method", "few-shot", "--model", MODEL)
    assert "choice of tool" in result.err
    assert shown(Prompt.load("prompt.yaml")) == DECISIONS


@pytest.mark.parametrize("own", ["Be kind.", SystemMessage([{"type": "text", "text": "Be kind."}])])
@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_middleware_guides_the_agents_own_call_and_makes_none(provider, own, way):
    examples = [{"input": text, "answer": team} for text, team in PAIRS]
    prompt = Prompt(
        task=TASK, instruction="Name the team.", rules=["Coupons are billing."], examples=examples
    ).but(bank=Prompt(task="").bank.model_copy(update={"nearest": 1}))
    provider.respond = lambda request: "On its way."
    tone = Prompt(task="tone", policy="Never guess.", instruction="Smile.")
    middleware = [as_middleware(prompt), as_middleware(tone)]
    agent = create_agent(
        ChatOpenAI(model="agent"), [track], system_prompt=own, middleware=middleware
    )
    result = getattr(agent, way)({"messages": [("user", "Where is my new parcel?")]})
    result = asyncio.run(result) if way == "ainvoke" else result
    assert [message.text for message in result["messages"]][1:] == ["On its way."]
    [request] = provider.requests
    system = request.texts[0]
    assert system.startswith("Be kind.")
    for part in "Name the team.", "Coupons are billing.", "Where is my parcel?", "Smile.":
        assert part in system
    assert "Never guess." in system
    assert "crashes" not in system
    assert ("JSON" in system, request.schema, len(request.body["tools"])) == (False, None, 1)


def test_the_manuals_agent_learns_its_choice_of_tool(provider, monkeypatch, capsys):
    learner = Scripted(answer='{"reasoning": "No tool.", "answer": []}')
    learner.practice = learner.replies["answer"]

    def respond(request):
        if "tools" not in request.body:
            return learner(request)
        return "Guided." if '[{"name": "' in request.texts[0] else "Not guided."

    provider.respond = respond
    path = "examples/agent/tool_choice.py"
    assert run_example(path, "agents.md", monkeypatch, capsys, "openai:any") == ["Guided."]
