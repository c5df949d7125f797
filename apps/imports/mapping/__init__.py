"""Turns stored records into conversations. The unit of work is a trace, since any span can change its turns."""
