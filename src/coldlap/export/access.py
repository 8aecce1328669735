"""What to tell a user who cannot get a model's weights. Child processes import this too."""


def ways_on(repository: str | None, gated: bool) -> str:
    first = (
        f"It is gated: ask for access to {repository} on Hugging Face and set HF_TOKEN"
        if gated
        else "Check its name and the network, and set HF_TOKEN if it is private"
    )
    return (
        f"{first}; or set source.language.folder in the model's file to a folder with its files; "
        "or measure with --weights seeded (in a deployment, the parameter `weights: seeded`)."
    )
