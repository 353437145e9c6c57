"""`likewise cache`."""

import click

from likewise.errors import InputError


@click.command(short_help="Show or clear the cache.")
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def cache(action: str) -> None:
    """Show where vectors and LLM answers are cached, or clear them."""
    from likewise.runtime.cache import cache_limit, cache_path, clear_cache

    path = cache_path()
    if action == "clear":
        try:
            clear_cache()
        except OSError as error:
            raise InputError(f"Cannot delete {path}: {error.strerror}.") from error
    size = path.stat().st_size if path.exists() else 0
    click.echo(f"{path}: {size / 1e6:,.1f} MB of at most {cache_limit() / 1e6:,.0f} MB")
