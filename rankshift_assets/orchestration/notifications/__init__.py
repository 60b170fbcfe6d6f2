"""Tells someone, by mail or chat, what happened to a study that has the key `notify`.

`sensor.py` finds what is new and keeps the queue of messages, `messages.py` words them, and `delivery.py` sends them.
"""
