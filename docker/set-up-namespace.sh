#!/bin/sh
# Creates the namespace and its search attributes on the server at TEMPORAL_ADDRESS. It can be repeated.
set -eu
namespace="${TEMPORAL_NAMESPACE:-default}"

patiently() {
  tries=1
  until "$@"; do
    [ "$tries" -lt 60 ] || return 1
    tries=$((tries + 1))
    sleep 2
  done
}

patiently temporal operator cluster health
temporal operator namespace describe -n "$namespace" >/dev/null 2>&1 ||
  temporal operator namespace create -n "$namespace" --retention 720h

# A new namespace takes some seconds to reach every part of the server.
for name in ModelyardAccount ModelyardModel ModelyardGpu; do
  patiently temporal operator search-attribute create -n "$namespace" --name "$name" --type KeywordList
done
