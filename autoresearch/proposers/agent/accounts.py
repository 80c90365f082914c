"""Which account an agent will use, and what it needs for that. The queries of its preset see this document:

env       the variables that are set and not empty, with those that its own files set
files     each of the preset's `billing.files`, parsed
provider  the name of the model's provider, for an agent that serves many
key       the name of that provider's variable, if it is set
"""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoresearch.config import objective
from autoresearch.proposers.agent import homes, output, presets
from autoresearch.proposers.agent.presets import Payer, Preset, Provider


@dataclass(frozen=True)
class Account:
    description: str
    warns: bool  # a variable overrides a login
    credentials: list[str]  # patterns for the variables that it needs
    readable: list[str]  # the credential stores that it needs
    entry: str | None  # the key in its login file that it uses; "" for none, and None if that is not known


def find(name: str, preset: Preset, settings: objective.Program, env: Mapping[str, str]) -> Account:
    billing = preset.billing
    document, origins = _gather(preset, env)
    model = _model_in(settings.args) or settings.model or output.search(billing.model, document)
    provider_name, provider = (
        _provider(model) if billing.many and isinstance(model, str) else ("", Provider())
    )
    document["provider"] = provider_name
    named = output.search(billing.named, document) or ()
    keys = [each for each in named if isinstance(each, str) and re.fullmatch(r"\w+", each)] + provider.keys
    if billing.many and not provider_name:  # it picks a model by the keys that it finds
        keys += [key for each in presets.providers().values() for key in each.keys]
    document["key"] = next((key for key in keys if key in document["env"]), "")

    present = [source for source in billing.sources if output.search(source.when, document)]
    source = present[0] if present else Payer(when="", pays=provider.pays)
    provider = presets.providers()[source.cloud] if source.cloud else provider
    description, warns = _describe(present or [source], document, origins)
    paths = [*billing.readable, *source.readable, *provider.readable]
    paths = [document["env"].get(path[1:]) if path[0] == "$" else path for path in paths]
    real = (os.path.realpath(homes.expand(path, env)) for path in paths if isinstance(path, str))
    return Account(
        f"The {settings.role} {name} {description}",
        warns,
        list(dict.fromkeys([*billing.credentials, *source.credentials, *keys, *provider.credentials])),
        list(dict.fromkeys(filter(os.path.exists, real))),
        source.entry.format(provider=provider_name) if provider_name or not billing.many else None,
    )


def _gather(preset: Preset, env: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Path | None]]:
    """The document for the queries, and the file that sets each variable."""
    paths = {label: homes.locate(path, preset.home, env) for label, path in preset.billing.files.items()}
    document = {"env": dict(env), "files": {label: _parse(path) for label, path in paths.items()}}
    variables: dict[str, Any] = {}
    origins: dict[str, Path | None] = {}
    for query in preset.billing.variables:
        if isinstance(layer := output.search(query, document), dict):
            variables |= layer
            origins |= dict.fromkeys(layer, None if query == "env" else paths[query.split(".")[1]])
    return document | {"env": {name: value for name, value in variables.items() if value}}, origins


def _describe(
    present: list[Payer], document: dict[str, Any], origins: dict[str, Path | None]
) -> tuple[str, bool]:
    """The end of a sentence on who pays, and whether a variable overrides a login."""

    def variable(source: Payer) -> str:
        return source.variable.format(key=document["key"])

    def payer(source: Payer) -> str:
        place = origins.get(variable(source)) or "your environment"
        return source.pays.format(provider=document["provider"], variable=f"{variable(source)} in {place}")

    first = present[0]
    if not first.pays:
        return "has no login or key that autoresearch can see, so which account pays is not known.", False
    login = next((source for source in present if source.login), first)
    if login is first or first.chosen or not first.variable:
        return f"bills {payer(first)}.", False
    names = dict.fromkeys(filter(None, map(variable, present[: present.index(login)])))
    steps = (
        f"remove {name} from {origins[name]}" if origins.get(name) else f"run `unset {name}`"
        for name in names
    )
    return f"bills {payer(first)}, and not {payer(login)}. To use that instead, {' and '.join(steps)}.", True


def _model_in(args: list[str]) -> str | None:
    """A model that is named in `args`, which come last and so win."""
    named = re.findall(r"(?:^|\0)(?:--model[=\0]|-m\0)([^\0]+)", "\0".join(args))
    return named[-1] if named else None


def _provider(model: str) -> tuple[str, Provider]:
    prefix, slash, _ = model.partition("/")
    for name, provider in presets.providers().items():
        if (
            prefix in (name, *provider.aliases)
            if slash
            else provider.models and re.match(provider.models, model)
        ):
            return prefix if slash else name, provider
    stem = re.sub(r"\W", "_", prefix.upper())
    return (prefix, Provider(keys=[f"{stem}_API_KEY"])) if slash else ("", Provider())


def _parse(path: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):
        text = path.read_text(encoding="utf-8") if path.is_file() else ""
        if path.suffix == ".toml":
            return tomllib.loads(text)
        if path.suffix in (".json", ".jsonc"):  # which may have comments, and commas at the end
            for extra in (r"//.*|/\*[\s\S]*?\*/", r",(?=\s*[}\]])"):
                text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text)
            return json.loads(text)
        # Of .env and YAML, only the plain pairs are wanted.
        return dict(re.findall(r"""^[ \t]*(?:export )?([\w-]+) *[=:] *["']?([^\s"'#]+)""", text, re.M))
    return None
