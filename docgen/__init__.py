"""The tables of docs/reference, made from the product's declarations. `invoke fixtures` writes them."""


def generated() -> dict[str, str]:
    """Each page that has such tables, as it should be, by file name."""
    from docgen import agents, commands, keys, markdown, rules

    pages = {"agents.md": agents, "commands.md": commands, "keys.md": keys, "rules.md": rules}
    return {name: markdown.filled(name, **module.blocks()) for name, module in pages.items()}
