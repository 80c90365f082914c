"""The caches of common tools. A job must be able to use them, and must not be able to poison them."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from autoresearch.files import within
from autoresearch.process.sandbox.access import accelerators

# Under the home folder, each with the variable that moves it.
_FOLDERS = {
    ".cache": "XDG_CACHE_HOME",
    ".cache/uv": "UV_CACHE_DIR",
    ".cache/pip": "PIP_CACHE_DIR",
    ".cache/torch": "TORCH_HOME",
    ".cache/torch_extensions": "TORCH_EXTENSIONS_DIR",
    ".cache/huggingface": "HF_HOME",
    ".cache/huggingface/hub": "HF_HUB_CACHE",
    ".cache/huggingface/datasets": "HF_DATASETS_CACHE",
    ".cache/huggingface/modules": "HF_MODULES_CACHE",
    ".cache/go-build": "GOCACHE",
    ".cache/ccache": "CCACHE_DIR",
    ".local/share/uv/python": "UV_PYTHON_INSTALL_DIR",
    ".triton/cache": "TRITON_CACHE_DIR",
    ".nv": "CUDA_CACHE_PATH",
    ".cargo": "CARGO_HOME",
    ".rustup": "RUSTUP_HOME",
    ".npm": "npm_config_cache",
    "go/pkg/mod": "GOMODCACHE",
    ".gradle": "GRADLE_USER_HOME",
    ".keras": "KERAS_HOME",
    ".m2": "",
}
# Their tools fail unless they can write there. The others do well enough with one that they can only read.
_WRITTEN = {
    *(".cache/uv", ".cache/pip", ".cache/torch_extensions", ".cache/go-build", ".cache/ccache"),
    *(".cache/huggingface/datasets", ".cache/huggingface/modules", ".triton/cache", ".npm"),
}
_DOWNLOADS = {".cache/torch", ".cache/huggingface/hub", ".cargo", "go/pkg/mod"}
_USERS = {".cargo": "cargo", ".npm": "npm", "go/pkg/mod": "go"}  # of those outside ~/.cache
# Without these the tools would spend minutes on retries before they used what they have.
_OFFLINE = {
    ".cache/uv": {"UV_OFFLINE": "1"},
    ".cache/huggingface/hub": {"HF_HUB_OFFLINE": "1"},
    ".cargo": {"CARGO_NET_OFFLINE": "true"},
}


class ToolCaches:
    def __init__(self, env: Mapping[str, str], words: Collection[str], writable: Collection[str]) -> None:
        """`words` are the job's commands, and `writable` what it may write to in any case."""
        self._words = words
        places = {"": env.get("HOME") or os.path.expanduser("~")}
        for name, variable in _FOLDERS.items():
            parent = max((each for each in places if not each or within(name, each)), key=len)
            places[name] = env.get(variable) or os.path.join(places[parent], name[len(parent) :].lstrip("/"))
        self._places = {
            name: os.path.realpath(path) for name, path in places.items() if name and path[0] == "/"
        }
        self._lent = {
            name: path
            for name, path in self._places.items()
            if not any(within(path, each) for each in writable)
        }
        self._named = {name for name in self._lent if env.get(_FOLDERS[name])}

    def to_overlay(self) -> list[str]:
        for name in self._named | ({".cache"} & self._lent.keys()):
            with suppress(OSError):
                os.makedirs(
                    self._lent[name], mode=0o700, exist_ok=True
                )  # there must be something to mount on
        present = set(filter(os.path.isdir, self._lent.values()))
        return sorted(path for path in present if not any(within(path, each) for each in present - {path}))

    def moved(self, overlaid: Collection[str], temp: Path) -> dict[str, str]:
        """Variables that give a tool a cache in `temp`, where it could not do with its own."""
        return {
            _FOLDERS[name]: str(temp / "caches" / name.lstrip("."))
            for name, path in self._lent.items()
            if not any(within(path, each) for each in overlaid)
            and (name in _WRITTEN or (name in _DOWNLOADS and not os.path.isdir(path)))
            and (os.path.isdir(path) or self._likely_used(name))
        }

    def offline(self) -> dict[str, str]:
        found = [name for name in _OFFLINE if os.path.isdir(self._places.get(name, ""))]
        return {variable: value for name in found for variable, value in _OFFLINE[name].items()}

    def _likely_used(self, name: str) -> bool:
        if name == ".triton/cache":
            return bool(accelerators())
        return name not in _USERS or _USERS[name] in self._words
