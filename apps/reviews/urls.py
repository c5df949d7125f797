from apps.projects.routes import api_route
from apps.reviews import api

urlpatterns = [
    api_route("reviews/next", post=api.next_review),
    api_route("reviews/labels", get=api.list_labels, post=api.add_hand_picked_label),
    api_route("reviews/labels/<id:id>/answer", post=api.answer_review),
    api_route("reviews/labels/<id:id>/undo", post=api.undo_review),
    api_route("reviews/summary", get=api.get_review_summary),
]
