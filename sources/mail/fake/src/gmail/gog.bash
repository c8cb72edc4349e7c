#!/usr/bin/env bash
# Stands for gog: hands its arguments to the fake whose port ends its name, and prints the answer.
call=$(printf '%s\n' "$GOG_KEYRING_PASSWORD" "$@")
exec 3<>"/dev/tcp/127.0.0.1/${0##*-}"
printf 'POST /gog HTTP/1.0\r\ncontent-length: %d\r\n\r\n%s' "${#call}" "$call" >&3
while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
read -r code <&3
if [ "$code" = 0 ]; then cat <&3; else cat <&3 >&2; fi
exit "$code"
