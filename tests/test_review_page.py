"""`review` in Chromium."""

# ruff: noqa: F811
import json
import random
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

import likewise
from tests.browsing import MARKUP, answer, browser, click, page, press, reviewing, session_of, settled, shown, written  # noqa: F401
from tests.conftest import partly_labelled, read_rows, topic_rows, write_rows

ROWS = topic_rows(48, ["food", "money", "pets"])
GOLD = dict(ROWS)


@pytest.fixture
def table(tmp_path):
    """48 rows, of which 6 are labelled."""
    rows = [row | {"half": "ab"[i % 2]} for i, row in enumerate(partly_labelled(ROWS, 6))]
    write_rows(tmp_path / "t.jsonl", rows)
    return tmp_path / "t.jsonl"


def table_of(folder, texts):
    write_rows(folder / "t.jsonl", [{"text": text} for text in texts])
    return folder / "t.jsonl"


def new_labels(page, table, column="label"):
    own = {row["text"] for row in read_rows(table) if row.get(column) is not None}
    rows = written(page, table)
    return {row["text"]: row[column] for row in rows if row[column] is not None and row["text"] not in own}


def test_the_accuracy_shown_is_that_of_the_model_that_writes(page, tmp_path):
    table = table_of(tmp_path, GOLD)
    with reviewing(page, table) as session:
        click(page, "#drop-all")
        taught = [answer(page, GOLD) for _ in range(6)]
        click(page, "#mode-audit")
        audited = [answer(page, GOLD) for _ in range(14)]
        rows = {row["text"]: row for row in written(page, table)}
        said = session.fit.model.predict(list(GOLD))
        said = {text: session.ledger.labels.names[one.answer] for text, one in zip(GOLD, said, strict=True)}
        right = sum(said[text] == GOLD[text] for text in audited)
        expect(page.locator("#accuracy")).to_have_text(f"{right / 14:.0%}")
        assert page.inner_text("#audited") == "From 14 random rows." and right > 9
        assert list(session.fit.model.task.examples.items) == taught
    for text, row in rows.items():
        expected = (GOLD[text], "given") if text in taught + audited else (said[text], "encoder")
        assert (row["predicted"], row["decided_by"]) == expected


def test_each_column_has_its_own_journal_and_a_prefix(page, table):
    with reviewing(page, table, label="tone"):
        click(page, "#mode-label")
        toned = answer(page, "calm")
    with reviewing(page, table, label="topic", prefix="topic_"):
        assert page.inner_text("#count") == "0"
        click(page, "#mode-label")
        topics = {answer(page, name): name for name in ("x", "y")}
        assert new_labels(page, table, "topic") == topics
        assert {row["topic_predicted"] for row in read_rows(table.with_stem("out"))} == {"x", "y"}
    with reviewing(page, table, label="Tone"):
        assert page.inner_text("#recent").split("\n") == ["calm", toned]


def test_what_is_typed_is_saved_once_wherever_the_last_click_was(page, table):
    with reviewing(page, table):
        expected = {}
        for i, name in enumerate(["not spam", "spam", "5", "4", "3", "2fa", "foo", "<img src=x>"]):
            page.click(["#row p", "#count", "#mode-label"][i % 3])
            settled(page)
            expected[shown(page)] = name
            page.keyboard.type(name)
            press(page, "Enter")
        expected[shown(page)] = page.inner_text("#choices .name")
        page.dblclick("#choices li", delay=100)
        settled(page)
        assert new_labels(page, table) == expected and page.locator("img").count() == 0


def test_an_answer_that_is_lost_is_sent_again_and_counts_once(page, table):
    with reviewing(page, table) as session:
        page.route("**/api/decide", lambda route: (route.fetch(), route.abort()), times=1)
        answer(page, "food")
        assert page.inner_text("#count") == "7" and len(session.journal.events) == 1
        event = json.loads(session.journal.path.read_text().splitlines()[-1])
        assert (event["column"], event["mode"]) == ("label", "label") and event["tab"] and event["rows"][0]["key"]
        page.route("**/api/decide", lambda route: route.abort())
        text = answer(page, "pets")
        assert (shown(page), page.input_value("#search")) == (text, "pets") and "not kept" in page.inner_text(
            "#message"
        )


def test_old_and_skipped_rows_are_changed_from_the_list(page, table):
    with reviewing(page, table):
        wrong, skipped = answer(page, "typo"), shown(page)
        press(page, "Alt+s")
        others = [answer(page, GOLD) for _ in range(10)]
        click(page, "#mode-rows")
        page.select_option("[name=label]", "typo")
        page.select_option("[name=status]", "mine")
        expect(page.locator("#found button")).to_have_count(1)
        click(page, "#found button")
        assert answer(page, GOLD) == wrong
        page.select_option("[name=status]", "skipped")
        expect(page.locator("#found .body")).to_have_text([skipped])
        click(page, "#found button")
        answer(page, GOLD)
        assert new_labels(page, table) == {text: GOLD[text] for text in [wrong, skipped, *others]}
        assert "typo" not in {row["predicted"] for row in read_rows(table.with_stem("out"))}
        page.select_option("[name=status]", "")
        page.fill("[name=words]", "HELP with")
        page.select_option("[name=column]", "half")
        page.fill("[name=value]", "b")
        expect(page.locator("#found button")).to_have_count(sum("Help with" in text for text, _ in ROWS[1::2]))
        page.click("summary")
        page.get_by_label("half").check()
        expect(page.locator("#found .beside").first).to_have_text("half: b")


def test_an_audit_lasts_and_stays_blind(page, table):
    with reviewing(page, table):
        hinted = shown(page)
        click(page, "#mode-audit")
        audited, waiting = [answer(page, GOLD) for _ in range(3)], shown(page)
        page.reload()
        settled(page)
        assert shown(page) == waiting != hinted and page.locator("#choices progress").count() == 0
        click(page, "#mode-rows")
        expect(page.locator("#found button", has_text=waiting).locator(".said")).to_have_text("")
        click(page, "#mode-audit")
    write_rows(table, [*read_rows(table), *({"text": f"my cat {i}"} for i in range(20))][::-1])
    with reviewing(page, table):
        assert shown(page) == waiting and page.inner_text("#audited") == "From 3 random rows."
        click(page, "#mode-label")
        click(page, "#recent button")
        assert shown(page) == audited[-1] and page.locator("#choices progress").count() == 0


def test_labels_under_another_where_are_neither_undone_nor_left_out(page, table):
    with reviewing(page, table, where=["half=a"]):
        hidden = answer(page, "only in a")
    with reviewing(page, table, urlparse(page.url).port, where=["half=b"]):  # the same tab, with a new token
        press(page, "Control+z")
        text = answer(page, "food")
        assert new_labels(page, table) == {hidden: "only in a", text: "food"}


def test_two_tabs_are_safe_and_a_second_server_is_refused(page, table):
    with reviewing(page, table):
        with pytest.raises(likewise.InputError, match="Another review"):
            session_of(table)
        other = page.context.new_page()
        other.goto(page.url)
        settled(other)
        first = answer(page, "food")
        assert answer(other, "pets") == first and "Another tab" in other.inner_text("#message")
        second = answer(other, "money")
        page.dispatch_event("#search", "keydown", {"key": "Z", "code": "KeyZ", "ctrlKey": True})  # with Caps Lock
        settled(page)
        assert shown(page) == first
        press(page, "Control+z")
        assert new_labels(page, table) == {second: "money"}


def test_labels_follow_changed_line_ends_and_lost_ones_are_reported(page, tmp_path):
    texts = ["one\r\nfish", "two\r\nfish", "red\r\nfish"]
    with reviewing(page, table := table_of(tmp_path, texts)):
        said = {answer(page, name).split()[0]: name for name in "abc"}
    with reviewing(page, table_of(tmp_path, ["one\nfish", "two\nfish"]), labels=[said["one"], "z"]):
        notices = page.inner_text("#notices")
        assert "no longer in the table: 1." in notices and "not among --labels: 1." in notices
        assert page.locator("#choices li").count() == 2
        assert new_labels(page, table) == {"one\nfish": said["one"]}


def test_a_typed_number_joins_integer_labels(page, tmp_path):
    write_rows(table := tmp_path / "t.jsonl", partly_labelled([(text, 1 + i % 2) for i, text in enumerate("abcd")], 2))
    with reviewing(page, table):
        text = answer(page, "3")
        assert new_labels(page, table) == {text: 3}


def test_entities_by_keyboard_with_undo_and_write(page, tmp_path):
    table = table_of(tmp_path, ["🙂 Ann Lee left"])
    with reviewing(page, table, entities=True, labels=["thing"]):
        marks = page.locator("mark")
        press(page, "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Delete")
        press(page, "ArrowLeft", "ArrowLeft", "Shift+ArrowRight", "1", "ArrowRight", "1", "Control+z")
        assert marks.all_inner_texts() == ["Ann Lee"]
        press(page, "Enter", "Control+z")
        assert marks.all_inner_texts() == ["Ann Lee"] and page.inner_text("#count") == "0"
        press(page, "1")
        spans = written(page, table)[0]["entities"]
    assert [(span["start"], span["end"]) for span in spans] == [(0, 1), (2, 9)]


def test_entities_by_mouse(page, tmp_path):
    def drag(x, y, word):
        page.mouse.move(x, y)
        page.mouse.down()
        box = word.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        page.mouse.up()
        page.click("#choices li")

    with reviewing(
        page, table_of(tmp_path, ["we met the ソニーCEO", "so met the ソニーCEO"]), entities=True, labels=["thing"]
    ):
        words, marks = page.locator(".word"), page.locator("mark")
        while marks.count():
            page.click("mark button")
        page.click("#choices li")
        box = words.nth(2).bounding_box()
        drag(box["x"] - 3, box["y"] + 8, words.nth(2))
        box = words.nth(3).bounding_box()
        drag(box["x"] + 3, box["y"] + 8, words.nth(5))
        assert marks.all_inner_texts()[1:] == ["the", "ソニー"]
        page.click("mark button")
        assert marks.all_inner_texts() == ["the", "ソニー"]
        page.dblclick("#confirm", delay=100)
        settled(page)
        assert page.inner_text("#count") == "1"


def test_all_that_matters_is_in_sight_at_400_px(page, tmp_path):
    page.set_viewport_size({"width": 400, "height": 700})
    write_rows(table := tmp_path / "pairs.jsonl", [{"premise": "long " * 900, "hypothesis": MARKUP}])
    with reviewing(page, table, labels=["نعم", "לא"]):
        assert page.locator("#row h2").all_text_contents() == ["premise", "hypothesis"]
        for part in (page.locator("#row p").last, page.locator("#write"), page.locator("#choices .name").last):
            expect(part).to_be_in_viewport(ratio=0.99)
        press(page, "1")
        page.locator("#recent").scroll_into_view_if_needed()
        expect(page.locator("#recent b")).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    with reviewing(page, table_of(tmp_path, ["interminablenesses " * 50]), entities=True, labels=["thing"]):
        for _ in range(30):
            page.keyboard.press("ArrowRight")
        expect(page.locator(".word.selected")).to_be_in_viewport(ratio=0.9)


def test_several_labels_a_row_and_none_differs_from_unlabelled(page, tmp_path):
    with reviewing(page, table := table_of(tmp_path, list(GOLD)[:12]), multi=True):
        both = answer(page, "food")
        answer(page, "pets")
        answer(page, "typo")
        press(page, "Control+z", "Enter")
        skipped = shown(page)
        press(page, "Alt+s")
        none, ticked = shown(page), page.locator("#choices [aria-checked=true]")
        while ticked.count():
            ticked.first.click()
        assert page.inner_text("#confirm") == "Save as none"
        click(page, "#confirm")
        assert new_labels(page, table) == {both: ["food", "pets"], none: []} and skipped != none


def test_a_group_takes_one_key_and_struck_rows_stay_unlabelled(page, table):
    with reviewing(page, table):
        click(page, "#mode-group")
        texts, label = page.locator(".member [dir]").all_inner_texts(), page.inner_text("#choices .name")
        assert len(texts) > 4 and sum(GOLD[text] == label for text in texts) > len(texts) / 2
        press(page, "Enter", "Control+z")
        assert page.locator(".member [dir]").all_inner_texts() == texts and page.inner_text("#count") == "6"
        press(page, "ArrowDown", "Space")
        page.locator(".member").nth(3).click()
        press(page, "Enter")
        expected = {text: label for text in texts if text not in (texts[1], texts[3])}
        texts, second = (
            page.locator(".member [dir]").all_inner_texts(),
            page.locator("#choices .name").nth(1).inner_text(),
        )
        press(page, "Alt+1", "ArrowRight", "Enter")
        assert new_labels(page, table) == expected | dict.fromkeys(texts[1:], second)


def test_a_group_of_long_texts_fits_the_screen(page, tmp_path):
    write_rows(table := tmp_path / "t.jsonl", partly_labelled([(f"{text}. " * 10, label) for text, label in ROWS], 6))
    with reviewing(page, table):
        click(page, "#mode-group")
        assert page.locator(".member").count() > 1
        expect(page.locator(".member").last).to_be_in_viewport(ratio=0.99)


def test_tab_reaches_every_control_and_every_view_fits_400_px(page, tmp_path):
    page.set_viewport_size({"width": 400, "height": 700})
    write_rows(table := tmp_path / "t.jsonl", partly_labelled(ROWS[:16], 10))
    controls = ":is(button, input, select, summary):not(:disabled, [tabindex='-1']):visible"
    with reviewing(page, table):
        answer(page, "food")
        for view in ("label", "group", "audit", "check", "labels", "rows"):
            page.focus(f"#mode-{view}")
            press(page, "Enter")
            expect(page.locator(f"#mode-{view}")).to_have_attribute("aria-pressed", "true")
            expect(page.locator("#found button")).to_have_count(16 * (view == "rows"))
            page.evaluate("window.seen = new Set(); addEventListener('focusin', (event) => seen.add(event.target))")
            for _ in range(page.locator(controls).count() + 3):
                page.keyboard.press("Tab")
            assert page.locator(controls).evaluate_all("all => all.every((one) => seen.has(one))"), view
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
            assert page.locator("nav").bounding_box()["height"] < 45


def test_a_group_takes_several_labels(page, table):
    with reviewing(page, table, multi=True, labels=["food", "money", "pets"]):
        click(page, "#mode-group")
        texts, ticked = page.locator(".member [dir]").all_inner_texts(), page.locator("#choices [aria-checked=true]")
        while ticked.count():
            ticked.first.click()
        names = page.locator("#choices .name").all_inner_texts()
        press(page, "1", "Alt+1", "Alt+2", "Control+z", "3", "Enter")
        assert len(texts) > 2 and new_labels(page, table) == {text: sorted(names[::2]) for text in texts[1:]}


def test_the_page_says_what_the_latest_labels_added(page, tmp_path):
    write_rows(table := tmp_path / "t.jsonl", partly_labelled(topic_rows(90, ["food", "money", "pets"]), 3))
    with reviewing(page, table) as session:
        before = session.fit.expected
        click(page, "#mode-group")
        while int(page.inner_text("#count")) < 33:
            press(page, "Enter")
        expect(page.locator("#learning")).to_be_hidden()
        trend = session.fit.trend()
        assert session.fit.history[3] == before and trend["labels"] >= 30
        assert f"by {abs(100 * trend['gain']):.1f} points" in page.inner_text("#model")


def test_labels_are_added_renamed_merged_and_described(page, table):
    with reviewing(page, table):
        text = answer(page, "pets")
        click(page, "#mode-labels")
        page.fill("#add [name=name]", "sport")
        press(page, "Enter")
        page.get_by_label("Name of food").fill("meals")
        page.get_by_label("Description of food").fill("what we eat")
        press(page, "Enter")
        page.get_by_label("Merge pets into").focus()
        page.get_by_label("Merge pets into").select_option("money")
        press(page, "Tab", "Enter")
    with reviewing(page, table) as session:
        rows = written(page, table)
        assert session.ledger.labels.names == ["meals", "money", "sport"]
        assert session.fit.model.task.descriptions[0] == "what we eat"
    assert [(row["label"], row["predicted"]) for row in rows[:3]] == [("meals",) * 2, ("money",) * 2, ("money",) * 2]
    assert next(row["label"] for row in rows if row["text"] == text) == "money"


def test_saving_one_label_keeps_what_is_unsaved_in_the_others(page, table):
    with reviewing(page, table) as session:
        click(page, "#mode-labels")
        page.get_by_label("Description of money").fill("what we pay")
        page.get_by_label("Merge pets into").focus()
        page.get_by_label("Merge pets into").select_option("food")
        page.get_by_label("Name of food").fill("meals")
        press(page, "Enter")
        page.get_by_label("Description of money").focus()
        press(page, "Enter")
        page.get_by_label("Name of pets").focus()
        press(page, "Enter")
        assert session.ledger.labels.names == ["meals", "money"]
        assert session.ledger.labels.descriptions == ["", "what we pay"]


def test_after_random_actions_the_table_holds_exactly_the_final_choices(page, table):
    chance, tabs, port = random.Random(0), [page, page.context.new_page()], 0
    history = []  # (tab, text, label or None), without what was undone
    for _ in range(3):
        with reviewing(page, table, port):
            port = urlparse(page.url).port
            with tabs[1].expect_event("load"):
                tabs[1].goto(page.url)
            settled(tabs[1])
            for action in chance.choices(
                ["label", "skip", "undo", "reload", "switch", "change"], [8, 2, 3, 1, 2, 2], k=20
            ):
                tab = chance.choice(tabs)
                if action == "reload":
                    tab.reload()
                    settled(tab)
                elif action == "switch":
                    click(tab, chance.choice(["#mode-label", "#mode-audit"]))
                elif action == "undo":
                    press(tab, "Control+z")
                    if own := [i for i, step in enumerate(history) if step[0] is tab]:
                        del history[own[-1]]
                else:
                    if action == "change" and tab.locator("#recent button").count():
                        click(tab, "#recent button:last-child")
                    text, label = shown(tab), None if action == "skip" else chance.choice(["food", "pets", "7", "new"])
                    answer(tab, label) if label else press(tab, "Alt+s")
                    if "Another tab" not in tab.text_content("#message"):
                        history.append((tab, text, label))
            final = {text: label for _, text, label in history}
            assert new_labels(page, table) == {text: label for text, label in final.items() if label}
        write_rows(table, chance.sample(read_rows(table), len(ROWS)))
    assert len(final) > 8
