"""What a person does with a result: approve it, export it, measure it once applied, and roll it back."""
