"""Calls to a language model.

`services.model_for(project)` gives the model in effect, `client.ask` makes one structured call to it, `errors` names
what can go wrong, and `budget` counts the cost.
"""
