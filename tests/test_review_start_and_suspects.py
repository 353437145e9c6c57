"""In Chromium: a review that starts without labels, and one that checks the table's own."""

# ruff: noqa: F811
from playwright.sync_api import expect

import likewise
from tests.browsing import MARKUP, answer, browser, click, page, press, reviewing, settled, shown, written  # noqa: F401
from tests.conftest import ENCODER, read_rows, topic_rows, write_rows

TOPICS = ["food", "money", "pets"]


def proposed(page):
    return page.locator(".proposal [name=to]").evaluate_all("inputs => inputs.map((one) => one.value)")


def test_proposals_are_accepted_renamed_merged_and_dropped_and_label_no_row(page, tmp_path):
    rows = topic_rows(140)
    write_rows(table := tmp_path / "t.jsonl", [{"text": text} for text, _ in rows])
    with reviewing(page, table) as session:
        first, second, third, fourth, *rest = proposed(page)
        typical = {one["name"]: one["typical"] for one in session.ledger.proposals.values()}
        assert page.inner_text(".proposal li") == typical[first][0] and not session.journal.path.exists()
        page.get_by_label(f"Name for {first}", exact=True).fill(MARKUP)
        press(page, "Enter")
        page.get_by_label(f"Merge {second} into", exact=True).focus()
        press(page, "ArrowDown", "Tab", "Enter")
        page.get_by_label(f"Drop {fourth}", exact=True).click()
        settled(page)
        press(page, "Control+z")
        page.get_by_label(f"Drop {third}", exact=True).dblclick(delay=100)
        settled(page)
        assert proposed(page) == [fourth, *rest] and session.ledger.labels.names == [MARKUP]
    write_rows(table, read_rows(table)[::-1])
    with reviewing(page, table) as session:
        assert proposed(page) == [fourth, *rest]
        page.get_by_label(f"Name for {fourth}", exact=True).fill("renamed")
        page.get_by_label(f"Merge {rest[0]} into", exact=True).focus()
        page.get_by_label(f"Merge {rest[0]} into", exact=True).select_option(fourth)
        click(page, "#accept-all")
        expect(page.locator("#choices progress").first).to_be_visible()
        assert session.ledger.labels.names == [MARKUP, "renamed", *rest[1:]] and page.inner_text("#count") == "0"
        assert "expects" not in page.inner_text("#model")
        out = {row["text"]: row for row in written(page, table)}
        assert {(row["label"], row["decided_by"]) for row in out.values()} == {(None, "encoder")}
        for name, label in {first: MARKUP, second: MARKUP, fourth: "renamed", rest[0]: "renamed"}.items():
            assert {out[text]["predicted"] for text in typical[name]} == {label}
        drawn = session.audit.next_draw(session.ledger)
        assert drawn and not {text for some in typical.values() for text in some} & set(drawn)


def with_errors(folder, wrap=str):
    """Every row has a label. Three are wrong, and the first of those has a copy that is right."""
    rows = topic_rows(60, TOPICS)
    wrong = dict(rows[:3])
    stated = [(text, TOPICS[TOPICS.index(label) - (text in wrong)]) for text, label in rows] + rows[:1]
    write_rows(folder / "t.jsonl", [{"text": text, "label": wrap(label), "part": "a"} for text, label in stated])
    return folder / "t.jsonl", wrong


def changes(page, table):
    pairs = list(zip(read_rows(table), written(page, table), strict=True))
    assert all(new["predicted"] in (new["label"], None) for _, new in pairs)
    return [(new["text"], new["label"]) for old, new in pairs if old["label"] != new["label"]]


def test_suspects_are_kept_or_changed_with_one_key(page, tmp_path):
    table, wrong = with_errors(tmp_path)
    ranked = [row["text"] for row in likewise.check(table, encoder=ENCODER).table]
    with reviewing(page, table) as session:
        assert page.locator("nav button:visible").all_inner_texts() == ["Suspects", "Rows", "Labels"]
        changed = shown(page)
        assert page.inner_text("#change b") == page.inner_text("#similar b") == wrong[changed]
        assert set(page.locator("#choices .name").all_inner_texts()[:2]) == {page.inner_text("#keep b"), wrong[changed]}
        press(page, "ArrowRight")
        kept = shown(page)
        page.dispatch_event("#search", "keydown", {"key": "ArrowRight", "repeat": True})  # a key that is held down
        settled(page)
        assert shown(page) == kept
        press(page, "ArrowRight", "Control+z", "ArrowLeft")
        typed = answer(page, "new")
        assert {changed, kept, typed} == set(wrong) == set(ranked[:3])
        waiting, expected = shown(page), {changed: wrong[changed], typed: "new"}
        assert sorted(changes(page, table)) == sorted(expected.items())
        task = session.fit.model.task
        assert {(text, task.labels[label]) for text, label in task.examples} >= set(expected.items())
    write_rows(table, [*read_rows(table)[::-1], {"text": "a cat", "label": "pets", "part": "b"}])
    with reviewing(page, table, where=["part=a"]):
        assert shown(page) == waiting
        click(page, "#recent button:nth-child(2)")
        click(page, "#change")
        expected[kept] = wrong[kept]
    with reviewing(page, table, where=["part=b"], labels=[*TOPICS, "new"]):
        assert sorted(changes(page, table)) == sorted(expected.items())


def test_suspects_with_several_labels_and_a_table_label_changed_from_the_list(page, tmp_path):
    table, wrong = with_errors(tmp_path, lambda label: [label])
    with reviewing(page, table, multi=True):
        changed = shown(page)
        click(page, "#change")
        click(page, "#keep")
        click(page, "#mode-rows")
        page.select_option("[name=status]", "table")
        page.select_option("[name=label]", "pets")
        page.fill("[name=words]", read_rows(table)[5]["text"])
        expect(page.locator("#found button")).to_have_count(1)
        click(page, "#found button")
        listed = answer(page, "food")
        press(page, "Enter")
        assert dict(changes(page, table)) == {changed: [wrong[changed]], listed: ["food", "pets"]}


def test_a_pending_merge_follows_its_target_and_undo_works_from_a_box_without_typing(page, tmp_path):
    write_rows(table := tmp_path / "t.jsonl", [{"text": text} for text, _ in topic_rows(140)])
    with reviewing(page, table) as session:
        first, second, third, *rest = proposed(page)
        into, accept = (page.get_by_label(name, exact=True) for name in (f"Merge {first} into", f"Accept {first}"))
        into.focus()
        into.select_option(second)
        page.get_by_label(f"Name for {second}", exact=True).fill("renamed")
        press(page, "Enter")
        assert (into.input_value(), accept.inner_text()) == ("renamed", "Merge")
        expect(page.get_by_label(f"Name for {third}", exact=True)).to_be_focused()
        press(page, "x", "Control+z")
        assert proposed(page) == [first, third, *rest]
        press(page, "Control+z")
        assert proposed(page) == [first, "renamed", third, *rest] and into.input_value() == second
        page.get_by_label(f"Drop {second}", exact=True).click()
        settled(page)
        assert (into.input_value(), accept.inner_text()) == ("", "Accept")
        press(page, "Control+z")
        page.get_by_label(f"Name for {second}", exact=True).focus()
        press(page, "Enter")
        page.get_by_label("Name of renamed").fill("again")
        press(page, "Enter")
        accept.click()
        settled(page)
        assert session.ledger.labels.names == ["again"] and proposed(page) == [third, *rest]


def test_a_long_label_stays_whole_at_400_px(page, tmp_path):
    page.set_viewport_size({"width": 400, "height": 700})
    table, _ = with_errors(tmp_path, {"food": "recommendation", "money": "troubleshooting", "pets": "cancellation"}.get)
    lines = "(one) => { const all = new Range(); all.selectNodeContents(one); return all.getClientRects().length }"
    with reviewing(page, table):
        names = page.locator("#verdicts b, #similar b, #choices .name").all()
        assert len(names) > 5 and [one.inner_text() for one in names if one.evaluate(lines) > 1] == []
