import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotter.support.masking import holds_secret, mask_secrets

RANDOM = "q7Zk2Vx9Lm4Rt8Wb3Nc6Yh1Jd5Fg0PsA"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("key sk-ant-" + "a1" * 12, "key [masked]"),
        ("ghp_" + "A" * 36 + " works", "[masked] works"),
        ("AKIA" + "B" * 16, "[masked]"),
        ("postgres://app:p@ss@db/prod", "postgres://app:[masked]@db/prod"),
        ("Authorization: Bearer abc.def-12345", "Authorization: Bearer [masked]"),
        ('{"db_password": "two words"}', '{"db_password": [masked]}'),
        ("the password is swordfish ok", "the password is [masked] ok"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- here", "[masked] here"),
        ("DB_PASS=x1 OPENAI_KEY=ab12 API key: k", "DB_PASS=[masked] OPENAI_KEY=[masked] API key: [masked]"),
        ("curl -u ann:pw --token t1", "curl -u ann:[masked] --token [masked]"),
        ("'password' => 'x', secret := y", "'password' => [masked], secret := [masked]"),
        ("refresh the token in commit " + "0a" * 20, "refresh the token in commit " + "0a" * 20),
    ],
)
def test_obvious_secrets(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("キーは{}です", "sk-ant-api03-" + "a1" * 12),
        ("これ{}を使って", "AKIA" + "B" * 16),
        ("パスワード：{}です", "hunter2"),
        ("パスワードは{}です", "hunter2"),
        ("**Password:** {}", "hunter2"),
        ("**Password**: `{}`", "two words"),
        ('password: str = "{}"', "hunter2"),
        ("const apiKey: string = '{}';", "hunter2"),
        ('os.environ["API_KEY"] = "{}"', "hunter2"),
        ('os.environ.setdefault("API_KEY", "{}")', "hunter2"),
        ('if password == "{}":', "hunter2"),
        (json.dumps(json.dumps({"password": "@"})).replace("@", "{}"), "two words"),
        (json.dumps(json.dumps(json.dumps({"token": "@"}))).replace("@", "{}"), "hunter2"),
        ("DB_PASSWORD={}", "my.secret[1]"),
        ("password={}", "supersecret"),
        ("password: {}", "1234"),
        ("password: {}", "%x8!k"),
        *(("password: {}", value) for value in ("Xk9(fj2!mq", "Pa55w0rd[x", "Summer.Time")),
        *(('password = "{}"', value) for value in ("$UPER-s3cret", "{Xk92fj}aa")),
        ('password = """{}"""', "hunter2"),
        ("API_TOKEN={}", "1234567"),
        ("PASSWORD_FOR_THE_PRODUCTION_DATABASE={}", "hunter2"),
        ("- name: DB_PASSWORD\n  value: {}", "hunter"),
        ('{"name": "DB_PASSWORD", "value": "{}"}', "hunter"),
        ("<password>{}</password>", "hunter"),
        ("| password | {} |", "hunter"),
        ("ENV DB_PASSWORD {}", "hunter2"),
        ("CREATE USER app WITH PASSWORD '{}'", "hunter"),
        ('var password string = "{}"', "hunter"),
        ("mysql -u app -p{} shop", "hunter"),
        ("my API key is {}", "0a" * 16),
        ("https://maps.example/v1?key={}", "0a" * 16),
        ("Cookie: theme=dark; sessionid={}", "0a" * 16),
        ("Authorization: Bearer {}", "abcdefghijkl"),
        ("Server=db;Pwd={};", "mysecret"),
        ("Authorization: Basic {}", "YW5uOmh1bnRlcjI="),
        ('{"Authorization": "Basic {}"}', "dXNlcjpwYXNz"),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n{}\n-----END PGP PRIVATE KEY BLOCK-----", "lQOYBF"),
        ("https://hooks.chat.example/services/T01/B02/{}", "X" * 24),
        ("https://chat.example/api/webhooks/123456789/{}", "abc-DEF_ghi-jkl"),
        ("https://x.example/file?sv=1&access_token={}", "abc123"),
        ("Queries postgres://app:{}@db/prod", "hunter2"),
        ("run sshpass -p {} ssh db", "hunter"),
        ("docker login -u ann -p '{}' registry", "two words"),
        ("I ran `redis-cli -h db -a {} ping`", "hunter"),
        (f"use {RANDOM}.{{}}", "OyCIq2.7gU_x6vH6-DF"),
        (f"use id${{}}${RANDOM}", "0a" * 16),
        *((f"use {prefix}{{}}", "1NJ7do-79LMk-G3PU_sA-im") for prefix in ("glcbt-", "sq0atp-", "ya29.", "SG.")),
        ("use acme_live_{}", RANDOM),
        ("use acme_v1_{}", "0a" * 16),
        ("use {}", "wJa7rXUtnF3MI/K7MD9NG/bPxRf1CYzq8Lk2Vx9L"),
    ],
)
def test_secrets_as_people_paste_them(text, secret):
    masked = mask_secrets(text.replace("{}", secret))
    assert "[masked]" in masked
    assert not any(part in masked for part in secret.split())


@pytest.mark.parametrize(
    "text",
    [
        "def login(user: str, password: str) -> Token:",
        'api_key = os.environ["API_KEY"]',
        "const token = await auth.getToken();",
        "self.password = password",
        "connect(user=user, password=db_password)",
        "secret = settings.SECRET_KEY",
        "max_tokens=4096, primary_key=True",
        "if not token: return None",
        'if token == "@":',
        "rows.sort(sort_key=name)",
        "docker run -u 1000:1000 app",
        "PWD=/srv/shop",
        "mkdir -p build && docker run -p 80:80 app",
        "shop.config.production.settings.v2.json",
        "the password is stored in the vault",
        "tokenizer = load(name)",
        "Authorization: Bearer ${TOKEN}",
        "send a bearer credential with it",
        "token: The one from the dashboard",
        "AbstractSingletonProxyFactoryBean2Configuration",
        "test_a_queued_finding_expires_after_30_minutes",
        "/home/ann/Projects/Shop/src/components/CheckoutButton/index",
        "request 0b7e7dee-87b1-4c7a-9f3e-5d2c8a1b6e40 failed",
        "POST https://shop.example/webhooks/payments gives 500",
    ],
)
def test_ordinary_code_stays_readable(text):
    assert mask_secrets(text) == text


def test_keys_of_unknown_makes():
    letters = random.Random(0).choices
    keys = ["".join(letters(string.ascii_letters + string.digits, k=32)) for _ in range(500)]
    assert sum(key in mask_secrets(f"try zz_{key} now") for key in keys) <= 5


@given(st.text(), st.text())
def test_no_neighbouring_script_hides_a_key(before, after):
    assert RANDOM not in mask_secrets(f"{before}あghp_{RANDOM}あ{after}")


@pytest.mark.parametrize(
    "text",
    [
        "Unexpected token: utf8mb4",
        "Error: invalid token: ERR_401",
        "Unexpected token 'base64url' in JSON",
        "private_key: id_ed25519",
        "private_key: deploy-key-2024.pem",
        "api_key = settings.oauth2_key",
        "PASSWORD = settings.db2_password",
        "password_encryption=scram-sha-256",
        "secretName: tls-cert-v2",
        "run with password=user_input",
        "Invalid password: mismatch",
        "password: required",
        "DB_PASSWORD=changeme POSTGRES_PASSWORD=postgres PASSWORD_FILE=secrets.txt",
        "postgres://user:password@db/x or postgres://app:${PGPASS}@db/x or postgres://app:[masked]@db/x",
        f"integrity sha512-{RANDOM}/{RANDOM}+{RANDOM[:20]}==",
        f"golang.org/x/text v0.3.0 h1:{RANDOM}{RANDOM[:11]}=",
        f"ED25519 key fingerprint is SHA256:{RANDOM}{RANDOM[:11]}.",
        f"ssh-ed25519 AAAA{RANDOM}{RANDOM} ann@laptop",
        f"request id req_{RANDOM}",
    ],
)
def test_names_stand_ins_and_checksums_draw_no_warning(text):
    assert not holds_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:correcthorse@db/x",
        "redis://:john.doe99@cache",
        "mysql -u app -pcorrecthorse shop",
        "curl -u ann:correcthorse https://shop.test",
        "DB_PASSWORD=SuperSecretPass",
        "export CLIENT_SECRET=correct_horse",
        "DB_PASSWORD=summer.time",
        "Server=db;Password=correcthorse;",
        '{"password": "correcthorse"}',
        "db:\n  password: correcthorse\n  port: 5432",
        "password: hunter2",
        "access_token=a1b2c3d4",
        "api_key: " + "0a" * 16,
        f"sha512-{RANDOM} with {RANDOM}",
    ],
)
def test_a_likely_secret_draws_the_warning(text):
    assert holds_secret(text)
