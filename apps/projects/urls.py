from django.contrib.auth.views import LogoutView
from django.urls import path

from apps.projects import audit_views, views
from apps.projects.accounts import single_sign_on
from apps.projects.accounts import views as accounts
from apps.projects.routes import api_route
from apps.projects.team import views as team

_BASE = "p/<slug:project>"

urlpatterns = [
    path("login", accounts.SignIn.as_view(), name="login"),
    path("login/oidc", single_sign_on.start, name="oidc-start"),
    path("login/oidc/callback", single_sign_on.finish, name="oidc-callback"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>", accounts.setup, name="setup"),
    path("password/forgot", accounts.forgot_password, name="password-forgot"),
    path("password/<slug:uidb64>/<slug:token>", accounts.ChoosePassword.as_view(), name="password-choose"),
    path("account", accounts.account, name="account"),
    path("invitations/<slug:token>", team.join, name="invitation"),
    path("projects/new", views.new_project, name="project-new"),
    path(f"{_BASE}/members", team.members, name="members"),
    path(f"{_BASE}/members/leave", team.leave, name="member-leave"),
    path(f"{_BASE}/members/<id:pk>/role", team.set_role, name="member-role"),
    path(f"{_BASE}/members/<id:pk>/remove", team.remove, name="member-remove"),
    path(f"{_BASE}/invitations/<id:pk>/withdraw", team.withdraw, name="invitation-withdraw"),
    path(f"{_BASE}/keys", views.api_keys, name="api-keys"),
    path(f"{_BASE}/keys/<id:pk>/revoke", views.revoke_api_key, name="api-key-revoke"),
    path(f"{_BASE}/audit", audit_views.audit_log, name="audit-log"),
    api_route("audit", get=audit_views.list_audit_entries),
]
