from django.urls import path

from apps.portal.editor import views

urlpatterns = [path("p/<slug:project>/sources/<id:id>/editor", views.editor, name="mapping-editor")]
