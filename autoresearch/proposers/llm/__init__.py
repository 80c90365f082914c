"""A model behind any OpenAI-compatible server, as the proposer or the verifier. docs/llm.md is the manual."""

from autoresearch.proposers.llm.proposer import Llm

__all__ = ["Llm"]
