#!/bin/sh
# Runs keytune with the Python beside this file. With no arguments, it opens the page.
python="$(dirname "$(readlink -f "$0")")/python"
# That Python's OpenSSL cannot know where this system keeps its certificates, which `keytune pull` needs.
if [ -z "$SSL_CERT_FILE" ]; then
    for SSL_CERT_FILE in "$python"/lib/python3*/site-packages/certifi/cacert.pem; do export SSL_CERT_FILE; done
fi
[ $# -gt 0 ] || set -- app
exec "$python/bin/python3" -I -m keytune_service "$@"
