#!/bin/sh
# The manual makes its certificate with openssl.
set -eu
command -v openssl >/dev/null || { apt-get update -qq && apt-get install -y -qq openssl; }
