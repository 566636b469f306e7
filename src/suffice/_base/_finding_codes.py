"""Every finding's code and what it means. The reference and the public surface are made from this."""

CODES: dict[str, str] = {

}
