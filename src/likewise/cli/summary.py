"""What the command says when a job ends."""

from pathlib import Path
from typing import Any

from likewise.progress import duration, say
from likewise.wording import counted, shortened

LABELS_SHOWN = 8


def say_summary(stats: dict[str, Any], output: Path) -> None:
    labelled = stats["rows"] - stats["unlabelled"]
    say(f"Labelled {labelled:,} of {_rows(stats['rows'])} in {duration(stats['seconds'])}. Wrote {output}.")
    counts = list(stats["labels"].items())
    shown = shortened(counts, LABELS_SHOWN)
    width = max(len(name[:40]) for name, _ in shown)
    for name, count in shown:
        say(f"  {name[:40]:<{width}} {count:>8,}")
    if rest := counts[len(shown) :]:
        say(f"  and {len(rest):,} more labels, with {sum(count for _, count in rest):,} between them")
    say(
        "Decided by: " + (", ".join(f"{who} {count:,}" for who, count in stats["decided_by"].items()) or "nobody") + "."
    )
    for note, count in list(stats["notes"].items())[:5]:
        say(f"Note on {_rows(count)}: {note}.")
    if llm := stats.get("llm"):
        cached = f"; {counted(llm['cached'], 'answer')} came from the cache" if llm["cached"] else ""
        say(f"LLM: {_spending(llm)}{cached}.")
    if "asking_more" in (figures := stats.get("figures", {})):
        before, after = figures["accuracy_without_llm"], figures["accuracy_with_llm"]
        say(f"Estimated accuracy: {f'{before:.1%} without the LLM, ' * bool(before)}{after:.1%} with it.")
        if (more := figures["asking_more"])["rows"]:
            say(f"--llm-rows all would add about {100 * more['gain']:.1f} points, for {_price(more)} more.")
    if groups := stats.get("figures", {}).get("other_groups"):
        say("The largest groups among the rows that seem to fit no label, sure or not:")
        for group in groups:
            say(f"  {group['rows']:>6,}  " + " | ".join(text[:45] for text in group["texts"][:2]))
    if saved := stats.get("saved"):
        agreement = (
            "" if saved["agreement"] is None else f" It agrees with {saved['agreement']:.1%} of rows kept back from it."
        )
        say(f"Saved a model in {saved['folder']}.{agreement}")
    if stats["rows_to_label"]:
        say(f"Unsure (confidence below {stats['unsure_below']}): {_rows(stats['unsure'])}.")
        say(f"Next: {_next_step(stats)}")


def _next_step(stats: dict[str, Any]) -> str:
    if stats.get("llm", {}).get("capped"):
        return "raise the cap and run again; answers already paid for come from the cache."
    if not stats["unsure"]:
        return "measure the accuracy on a random sample, with `likewise audit`."
    step = "label the rows that `likewise pick` chooses and run again, or measure the accuracy with `likewise audit`."
    if offer := stats.get("figures", {}).get("llm_would_take"):
        step += (
            f" Or add --llm local: about {duration(offer['seconds'])} here for the {offer['rows']:,} least sure. "
            "Expect little of it: 0.5 to 1.5 points of accuracy with examples of many labels, or else perhaps none."
        )
    return step


def say_estimate(stats: dict[str, Any]) -> None:
    say(f"Dry run, nothing sent: {_rows(stats['rows_to_label'])} to label, {counted(stats['examples'], 'example')}.")
    if llm := stats.get("llm"):
        say(
            f"{llm['name']} would get {_rows(stats['llm_rows'])}: about {_spending(llm)}, "
            f"in about {duration(llm['seconds'])}."
        )
        if (most := llm.get("at_most")) and most["tokens"] < llm["prompt_tokens"] + llm["completion_tokens"]:
            say(f"Your cap would stop it first, at about {_price(most)}.")
        elif most:
            say(f"That is likely with a strong model. At most, it gets {_rows(most['rows'])}: about {_price(most)}.")
    else:
        say("No LLM would be asked: 0 requests, 0 tokens.")


def _price(spent: dict[str, Any]) -> str:
    return f"{spent['tokens']:,} tokens" + (f" ({spent['cost']:,.4f})" if "cost" in spent else "")


def _spending(llm: dict[str, Any]) -> str:
    cost = f", costing {llm['cost']:,.4f}" if "cost" in llm else ""
    tokens = f"{llm['prompt_tokens']:,} prompt and {llm['completion_tokens']:,} completion tokens"
    return f"{counted(llm['requests'], 'request')}, {tokens}{cost}"


def _rows(count: int) -> str:
    return counted(count, "row")
