"""The two keys of an installation: one signs sign-ins and links, the other encrypts stored secrets.

Keys come from the environment or from files. The database holds only their fingerprints, so a process with other keys
is told at once, and never writes a secret that the rest cannot read.
"""

import base64
import hashlib
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from apps.core.models import Installation
from config.keys import WrongKey, new_encryption_key, new_secret_key, read_keys, write_keys

ONLY_ROW = 1


def secret_file() -> Path:
    return settings.TURNLIGHT_HOME / "secret.key"


def encryption_file() -> Path:
    return settings.TURNLIGHT_HOME / "encryption.key"


def fingerprint(key: bytes) -> str:
    return hashlib.sha256(b"turnlight key\0" + key).hexdigest()


def encryption_keys() -> dict[str, Fernet]:
    """By fingerprint, in the order given. The file is read each time, so a running server follows a rotation."""
    try:
        # Fernet takes only the URL-safe alphabet, and openssl writes the other.
        written = settings.TURNLIGHT_ENCRYPTION_KEYS or read_keys(encryption_file())
        keys = [base64.urlsafe_b64decode(key.replace("+", "-").replace("/", "_")) for key in written]
        return {fingerprint(key): Fernet(base64.urlsafe_b64encode(key)) for key in keys}
    except ValueError:
        raise WrongKey(
            f"{_encryption_source()} holds something that is not an encryption key. A key is 32 bytes in base64, as "
            "`openssl rand -base64 32` prints."
        ) from None


def encrypt(text: str) -> str:
    return key_for(installation().encryption_fingerprint).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    for key in encryption_keys().values():
        if (text := try_key(key, token)) is not None:
            return text
    raise _lacking_encryption_key()


def try_key(key: Fernet, token: str) -> str | None:
    try:
        return key.decrypt(token).decode()
    except InvalidToken:
        return None


def key_for(wanted: str) -> Fernet:
    if key := encryption_keys().get(wanted):
        return key
    raise _lacking_encryption_key()


def installation() -> Installation:
    """A new database takes the keys that this process has, which are made if there are none."""
    if found := Installation.objects.filter(pk=ONLY_ROW).first():
        return found
    keys = {"secret_fingerprint": adopt_secret_key(), "encryption_fingerprint": first_encryption_key()}
    return Installation.objects.get_or_create(pk=ONLY_ROW, defaults=keys)[0]


def adopt_secret_key() -> str:
    """Its fingerprint."""
    if not _stored_secret_key():
        write_keys(secret_file(), [settings.SECRET_KEY])
    return fingerprint(_load_secret_key().encode())


def first_encryption_key() -> str:
    """Its fingerprint."""
    if not encryption_keys():
        write_keys(encryption_file(), [new_encryption_key()])
    return next(iter(encryption_keys()))


def replace_secret_file() -> None:
    write_keys(secret_file(), [new_secret_key()])


def check_keys() -> None:
    wanted = installation()
    key_for(wanted.encryption_fingerprint)
    if fingerprint(_load_secret_key().encode()) != wanted.secret_fingerprint:
        source = "TURNLIGHT_SECRET_KEY" if settings.TURNLIGHT_SECRET_KEY else secret_file()
        raise WrongKey(
            f"{source} {'is not' if _stored_secret_key() else 'is missing, and with it'} the secret key of this "
            "database. Every machine needs the same one, in secret.key or in TURNLIGHT_SECRET_KEY. To change to a "
            "new one, which signs everybody out, run `turnlight rotatekey --secret`."
        )


def _stored_secret_key() -> str:
    return settings.TURNLIGHT_SECRET_KEY or next(iter(read_keys(secret_file())), "")


def _load_secret_key() -> str:
    # Another process may have written the file since the settings were read.
    settings.SECRET_KEY = _stored_secret_key() or settings.SECRET_KEY
    return _stored_secret_key()


def _encryption_source() -> str:
    return "TURNLIGHT_ENCRYPTION_KEYS" if settings.TURNLIGHT_ENCRYPTION_KEYS else str(encryption_file())


def _lacking_encryption_key() -> WrongKey:
    return WrongKey(
        f"{_encryption_source()} {'lacks' if encryption_keys() else 'is missing, and with it'} the encryption key that "
        "the stored secrets need. Put it in encryption.key in TURNLIGHT_HOME, or in TURNLIGHT_ENCRYPTION_KEYS, on "
        "every machine. If it is lost for good, --lost-key on `turnlight rotatekey` or `turnlight restore` gives up "
        "those secrets and keeps everything else."
    )
