"""Hides card numbers, e-mail addresses, phone numbers and keys in text that is about to go to a model."""

from apps.llm.masking.placeholders import mask, mask_prompt, value_around

__all__ = ["mask", "mask_prompt", "value_around"]
