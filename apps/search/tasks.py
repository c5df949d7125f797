from apps.core.background import Lane, register
from apps.search.indexing import due_indexers, index_changes

register(index_changes, due=due_indexers, lane=Lane.LOCAL)
