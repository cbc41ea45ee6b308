"""One of the options that the question lists."""

from contextlib import suppress
from typing import Any, Literal

from induct_learn.core.answers.matching import forms_of, same_value
from induct_learn.core.answers.options import chosen, is_remark, list_options, split_label
from induct_learn.core.answers.reading import InvalidAnswer
from induct_learn.core.answers.types.base import Base, is_not
from induct_learn.core.answers.types.listed import label_text, unboxed

Form = Literal["(A)", "A", "(a)", "a", "(1)", "1", "text"]


class Choice(Base):
    type: Literal["choice"] = "choice"
    form: Form = "(A)"  # how the chosen option is written

    def json_schema(self, question: str) -> dict[str, Any]:
        options = list_options(question)
        values = list(dict.fromkeys(self._written(label, options) for label in options))
        # A clip's options are spoken, so they cannot be listed.
        return {"type": "string", "enum": values} if values else {"type": "string"}

    def parse(self, given: Any, question: str) -> str:
        options = list_options(question)
        return self._written(min(self._labels(given, question, options)), options)

    def credit(self, answer_text: str, expected_text: str, question: str) -> float:
        options = list_options(question)
        with suppress(InvalidAnswer):
            given = self._labels(answer_text, question, options)
            return float(bool(given & self._labels(expected_text, question, options)))
        return float(answer_text == expected_text)

    def _written(self, label: str, options: dict[str, str]) -> str:
        if self.form == "text":
            return options.get(label) or label
        letter = label if self.form.islower() else label.upper()
        return f"({letter})" if self.form.startswith("(") else letter

    def _labels(self, given: Any, question: str, options: dict[str, str]) -> set[str]:
        """The option that is named, or several where they share their text."""
        if exact := {label for label in options if self._written(label, options) == given}:
            return exact
        said = label_text(unboxed(given)).strip()
        if given is not None and said:
            for form in (said, *forms_of(said, question)):
                label, rest = split_label(form)
                if options and (labels := chosen(form, options, same_value)):
                    return labels
                if not options and self.form == "text":
                    return {said}
                is_a_label = label and label.isdigit() == ("1" in self.form)
                if not options and is_a_label and is_remark(rest):
                    return {label}
        raise is_not(said, "one of the options")
