"""Where a file's layout could be misread, it is read rightly or the user is asked."""

import pytest
from file_support import pairs, quick, refusal
from hypothesis import given
from hypothesis import strategies as st

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import question_from, read_inputs

TICKETS = ["Where is my parcel?", "Refund me"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


def texts(path, **options):
    return [row.text for row in read_inputs(path, Columns(**options))]


def table(header, row):
    return "\n".join([header, *(row.format(text, at) for at, text in enumerate(TICKETS, 1))])


@pytest.mark.parametrize("header", ["No.,Ticket", "#,Ticket text", "Nr,Anfrage"])
def test_a_header_over_numbered_rows_is_not_a_question(save, header):
    assert texts(save(table(header, "{1},{0}")), input="2") == TICKETS


@pytest.mark.parametrize(
    ("header", "row", "options"),
    [
        ("Ticket,2024", "{0},{1}", {}),
        ("Ticket,2024", "{0},2024", {"input": "1"}),
        ("Ticket,Team", "{0},billing", {"input": "1", "output": "2"}),
        ("Customer,Message", "Ann{1},{0}", {"input": "2"}),
        ("Timestamp,What do you need?", "2026-01-0{1} 10:00,{0}", {"input": "2"}),
        ("Ticket", "{0}", {"input": "1"}),
    ],
)
def test_a_first_row_unlike_the_rest_is_not_sent_unasked(save, header, row, options):
    path = save(table(header, row))
    assert "--header yes" in refusal(path, **options)
    assert texts(path, header="yes", **options) == TICKETS
    assert texts(path, header="no", **options)[1:] == TICKETS


@pytest.mark.parametrize(
    "content",
    [
        "cat,chat\ndog,chien\n",
        "Paris,France\nRome,Italy\n",
        "Refund,billing\nWhere is it?,shipping\nI paid twice!,billing\n",
        "Where is it?,shipping\nPay me,refund\n",
        "Moon landing,1969\nThe wall falls,1989\n",
    ],
)
def test_columns_by_number_read_a_file_with_no_header_whole(save, content):
    expected = [tuple(line.split(",")) for line in content.splitlines()]
    assert pairs(save(content), input="1", output="2") == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["I was charged 1,200", "Refund my 2,500"],
        ["It cost 2,50", "It cost 3,75"],
        ["Hi, where is it?", "Sorry, it broke"],
        ["Question, when will it ship?", "Thanks, it came"],
        ["It broke; refund me", "It is late; why?"],
    ],
)
def test_sentences_in_a_text_file_stay_whole(save, lines):
    assert texts(save("\n".join(lines), "t.txt")) == lines
    assert "--delimiter none" in refusal(save("\n".join(lines), "no-suffix"))


def test_words_under_capitalised_names_and_sums_in_a_text_file_are_asked_about(save):
    assert "--header" in refusal(save("English,French\ncat,chat\n"), input="1", output="2")
    assert "--delimiter" in refusal(save("22 10,32\n41 30,71\n", "t.txt"))


def test_a_text_file_is_a_table_only_where_that_is_plain(save):
    for content in "text,label\nSeat A,12", "Ticket,Team\nSeat A,12", "Seat A\t12":
        assert pairs(save(content, "t.txt")) == [("Seat A", "12")]
    path = save("Seat A,12\nSeat B,14\n", "t.txt")
    assert "--delimiter none" in refusal(path)
    assert texts(path, delimiter=",") == texts(path, input="1", output="2") == ["Seat A", "Seat B"]


@pytest.mark.parametrize(
    "rows",
    [
        "ham,See you at the station at six\nspam,Claim your free cruise today",
        "billing,Refund me\nshipping,Parcel late",
        "positive,Great\nnegative,Bad\npositive,Fine\nnegative,Poor",
        "垃圾,免费领取邮轮旅行\n正常,六点在车站见面",
    ],
)
def test_a_file_with_its_labels_first_is_not_learned_backwards(save, rows):
    path = save(f"Category,Message\n{rows}")
    assert "--input-column" in refusal(path)
    expected = [tuple(reversed(row.split(","))) for row in rows.splitlines()]
    assert pairs(path, input="Message", output="Category") == expected


@pytest.mark.parametrize(
    "content",
    [
        "Questions\n\nquestion\nWhere is my parcel?\nRefund me\n",
        "question\nWhere is my parcel?\n\nquestion\nRefund me\n",
        "May export,2026\nid,text,seen\n1,Where is my parcel?,\n2,Refund me,\n",
    ],
    ids=["a title with a usual name", "a repeated header", "a title of two cells"],
)
def test_neither_a_title_nor_a_header_is_sent_and_no_question_is_lost(save, content):
    assert texts(save(content)) == TICKETS


def test_a_year_over_other_numbers_may_name_their_column(save):
    assert "--header yes" in refusal(save("city,2024\nrome,12\noslo,7\n"))


STRAY = [('"Best phone ever', "pos"), ("Battery died", "neg"), ('The screen is 6"', "pos")]


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("order", [1, -1])
def test_stray_quotes_never_merge_rows(save, delimiter, order):
    path = save("\n".join(delimiter.join(row[::order]) for row in [("text", "label"), *STRAY]))
    assert all(words in refusal(path) for words in ("row 2", "--quotes text"))
    assert pairs(path, quotes="text") == STRAY
    assert len(pairs(path, quotes="csv")) == 1


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize(
    "cell", ["Hi Bob,\nwhere is it", "Hi, Bob\nit, too", "Paid 1,200\nor 2,500"]
)
def test_a_cell_of_several_lines_is_one_cell(save, delimiter, cell):
    for row in f'text|label\n"{cell}"|x', f'label|text\nx|"{cell}"':
        assert pairs(save(row.replace("|", delimiter))) == [(cell, "x")]


@quick
@given(st.lists(st.sampled_from(['"a b', 'a 6"', "a, b", 'a "b" c', '"a" b']), min_size=1))
def test_a_tsv_file_with_any_stray_quotes_gives_every_row_or_stops(save, cells):
    path = save("text\tlabel\n" + "".join(f"{cell}\t{at}\n" for at, cell in enumerate(cells)))
    try:
        assert texts(path) == cells
    except InductLearnError:
        assert texts(path, quotes="text") == cells


@pytest.mark.parametrize(
    "path",
    ["cat.png", "photos\\My cat.JPG", "scans/invoice 1.pdf", "https://example.com/a.webp?w=9"],
)
def test_a_column_of_pictures_or_documents_is_refused_until_it_is_named(save, path):
    flag = "--document-column" if "pdf" in path else "--image-column"
    for content in f"file,label\n{path},a\n{path},b", f"photo,question\n{path},A?\n{path},B?":
        assert flag in refusal(save(content))
        with pytest.raises(InductLearnError, match="would not see the files"):
            texts(save(content))
    assert flag in refusal([(path, "a"), (path, "a")])
    assert texts(save(content), input="question") == ["A?", "B?"]


def test_a_path_is_never_sent_in_place_of_its_file(save):
    assert "--audio-column" in refusal(save("file,label\none.wav,1\n"))
    with pytest.raises(InductLearnError, match=r"Image\.open"):
        question_from({"image": "cat.png", "question": "What is it?"}, ())


def test_a_column_named_document_or_image_may_hold_text(save):
    assert texts(save("document,label\nWe regret the delay.,sorry\n")) == ["We regret the delay."]
    assert texts(save("question,image\nWhy does it crash?,nginx:1.27\n")) == ["Why does it crash?"]


def test_a_ticket_may_mention_a_file(save):
    content = "text,source\nI cannot open invoice.pdf,a.pdf\n"
    assert texts(save(content)) == ["I cannot open invoice.pdf"]
    assert texts(save(content + "logo.png,b.pdf\nHi,c.pdf\nHelp,d.pdf"))[1] == "logo.png"


def test_a_title_that_ends_in_a_year_is_not_taken_for_an_example(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Tickets of the spring (all teams),2026\nTicket,Team\nIt is late.,shipping\n")
    with pytest.raises(InductLearnError, match="may be a header or data"):
        read_examples(path)


@pytest.mark.parametrize("title", ["Tickets of the spring (all),2026", "Export,May", "By:,Ann Lee"])
@pytest.mark.parametrize("gap", ["", "\n", ",\n"])
@pytest.mark.parametrize("options", [{"input": "1"}, {"input": "1", "output": "2"}])
def test_a_title_of_two_cells_is_never_read_as_data(save, title, gap, options):
    path = save(f"{title}\n{gap}" + table("Ticket,Team", "{0},billing"))
    assert f"row {3 if gap else 2} may be a header or data" in refusal(path, **options)
    if gap or ":" in title:
        assert texts(path, header="yes", **options) == TICKETS
    else:
        assert "put an empty row" in refusal(path, header="yes", **options)
    assert texts(path, header="no", **options)[2:] == TICKETS


@pytest.mark.parametrize("header", ["Customer,Message,Team", "Who are you?,Message,Team"])
def test_the_header_is_found_below_a_title_that_is_narrower(save, header):
    path = save("Export,2026-01-05,\nRegion,North,\n" + table(header, "Ann{1},{0},billing"))
    assert "row 3 may be a header" in refusal(path, input="2", output="3")
    assert texts(path, input="2", output="3", header="yes") == TICKETS


def test_a_first_row_that_stands_apart_may_be_a_title(save):
    path = save("Words of week 3 (French),2026\n\ncat,chat\ndog,chien\n")
    assert "row 1 may be a header" in refusal(path, input="1", output="2")


@pytest.mark.parametrize(
    "word",
    [
        "Dvořák",
        "Čapek",
        "č. 5",
        "děkuji",
        "dům",
        "Gdańsk",
        "się",
        "Petrović",
        "Győr",
        "fără",
        "veľa",
    ],
)
@pytest.mark.parametrize("rows_before", [1, 12_000])
def test_a_few_central_european_letters_are_not_read_as_western(tmp_path, word, rows_before):
    content = "text\n" + "The café was closed\n" * rows_before + f"Ask for {word} today\n"
    (path := tmp_path / "t.csv").write_text(content, "cp1250")
    assert "--encoding" in (message := refusal(path)) and "cp1250" in message
    if rows_before == 1:
        assert texts(path, encoding="cp1250")[1] == f"Ask for {word} today"


@pytest.mark.parametrize(
    "text",
    [
        "Le colis est arrivé très abîmé à la maison et je voudrais être remboursé",
        "El paquete llegó dañado y mañana quiero la devolución del dinero",
        "A encomenda não chegou e quero a devolução do dinheiro",
        "Il pacco è arrivato in città ma non è più integro e vorrei sapere perché la consegna "
        "è stata così lenta anche se ho già pagato per la spedizione più veloce",
        "Die Größe passt nicht und ich möchte das Geld zurück",
        "I was charged £20 at the café and I don’t know why it’s still on my “final” bill",
    ],
)
def test_text_that_can_only_be_western_needs_no_option(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(f"text\n{text}\n", "cp1252")
    assert texts(path) == [text]
