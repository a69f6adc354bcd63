"""Key services. Each computes HMAC-SHA256 with a master key that never leaves it.

Every failure is one to wait out: even a refusal ends when an agent renews the token.
"""

import base64
import importlib
import os
from collections.abc import Callable
from typing import Any

from spanmask.errors import ConfigError, KeyUnavailableError
from spanmask.pseudonyms.key_settings import AwsSettings, VaultSettings

Mac = Callable[[str], bytes]

TIMEOUT_SECONDS = 3


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ConfigError(f"{module} is not installed: pip install 'spanmask[{extra}]'") from None


def vault_mac(settings: VaultSettings) -> Mac:
    hvac = import_extra("hvac", "vault")
    if not (address := settings.address or os.environ.get("VAULT_ADDR")):
        raise ConfigError("no Vault address: set key.vault.address or VAULT_ADDR")
    verify = settings.ca_file and str(settings.ca_file)
    client = hvac.Client(address, namespace=settings.namespace, verify=verify, timeout=TIMEOUT_SECONDS)
    if not (settings.token_file or client.token):
        raise ConfigError("no Vault token: set key.vault.token_file or VAULT_TOKEN")

    def mac(message: str) -> bytes:
        try:
            token = settings.token_file.read_text("utf-8-sig") if settings.token_file else client.token
            client.token = token.strip()
            answer = client.secrets.transit.generate_hmac(
                settings.name,
                base64.b64encode(message.encode()).decode(),
                key_version=settings.version,
                algorithm="sha2-256",
                mount_point=settings.mount,
            )
            return base64.b64decode(answer["data"]["hmac"].rpartition(":")[2])
        except hvac.exceptions.VaultError as error:
            cause = " ".join(" ".join(error.errors or [type(error).__name__]).split())
        except (OSError, ValueError, TypeError, KeyError) as error:
            cause = type(error).__name__  # its text can quote the token
        raise KeyUnavailableError(f"Vault gave no key for {settings.mount}/{settings.name}: {cause}")

    return mac


def aws_mac(settings: AwsSettings) -> Mac:
    boto3 = import_extra("boto3", "aws")
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    region = settings.key_id.split(":")[3] if settings.key_id.count(":") >= 5 else None
    patience = Config(
        connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries={"total_max_attempts": 1}
    )
    try:
        client = boto3.Session().client(
            "kms", settings.region or region, endpoint_url=settings.endpoint, config=patience
        )
    except (BotoCoreError, ValueError) as error:
        raise ConfigError(f"key.aws: {error}") from None

    def mac(message: str) -> bytes:
        try:
            answer = client.generate_mac(
                KeyId=settings.key_id, Message=message.encode(), MacAlgorithm="HMAC_SHA_256"
            )
        except (BotoCoreError, ClientError) as error:
            raise KeyUnavailableError(f"AWS KMS gave no key for {settings.key_id}: {error}") from None
        return bytes(answer["Mac"])

    return mac
