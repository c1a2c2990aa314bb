"""The error body that both OpenAI wires use."""

from snapshot.base.jsonio import JsonObject

_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def error_body(status: int, message: str) -> JsonObject:
    kind = (
        "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    )
    return {"error": {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}}
