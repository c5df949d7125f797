"""The one place that stores turns. Arrival order and repeats never change the conversation that results."""

from apps.conversations.admission.admit import Admitted, admit, retract
from apps.conversations.admission.earlier import earlier_messages

__all__ = ["Admitted", "admit", "earlier_messages", "retract"]
