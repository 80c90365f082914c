"""Confining a job to what it declares. docs/trust.md says what each mechanism holds."""
