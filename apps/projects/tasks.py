from apps.core.background import Lane, register
from apps.projects.accounts.resets import pending_requests, send_links

register(send_links, due=pending_requests, lane=Lane.PROVIDERS)
