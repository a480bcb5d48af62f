"""What looks like a credential. In doubt it is one: an owner can put a value back, but cannot take a leak back."""

import re

from registry.importers.names import words

_NAMES = re.compile(
    r"(^|_)(auth|authorization|authentication|bearer|cookie|credentials?|csrf|xsrf|hmac|jwt|otp|pass|passphrase|pin"
    r"|pwd|cvv|sid|sig|sign|signature|ak|sk)(_|$)"
    r"|(token|secret|password|passwd)(_?(key|id|value))?[0-9]*$|sess(ion)?(_?(id|key))?$"
    r"|(^|api|app|access|client|consumer|functions|license|master|private|subscription|^x)_?key(_id)?$"
)
_PAGING = re.compile(r"(page|next|continuation|cursor|sync)_?token$")
_CHINESE_NAMES = re.compile("密码|密钥|秘钥|令牌|口令|签名")
_MARKED = re.compile(
    r"\b(Bearer|Basic) [\w+/=.~-]{6}|\beyJ[\w-]{8}|\b(sk|rk|pk|ghp|gho|glpat|xox[a-z]|reach)[-_][\w-]{8}|://[^/@\s]{1,200}@"
    r"|PRIVATE KEY"
)
_RUN = re.compile(r"[A-Za-z0-9+=_-]{16,}")
_LABEL = re.compile(r"""(?<![\w-])([\w-]{1,60}+)\\?["']?\s?[:=]""")


def is_name(name: str) -> bool:
    plain = "_".join(words(name))
    return bool(_CHINESE_NAMES.search(name) or (_NAMES.search(plain) and not _PAGING.search(plain)))


def is_marked(value: str) -> bool:
    """Whether the value itself says that it is or holds one."""
    return bool(_MARKED.search(value)) or any(is_name(label) for label in _LABEL.findall(value))


def may_be_one(value: str) -> bool:
    """Also true of long ids, which nobody can tell from keys."""
    return is_marked(value) or any(_is_random(run) for run in _RUN.findall(value))


def _is_random(run: str) -> bool:
    changes = len(re.findall(r"[0-9][A-Za-z]|[A-Za-z][0-9]", run))
    return changes >= 2 or len(re.findall(r"[a-z][A-Z]", run)) * 5 >= len(run) or (changes > 0 and len(run) >= 24)
