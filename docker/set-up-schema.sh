#!/bin/sh
# Creates Temporal's two databases, or brings them up to this version. It can be repeated.
set -eu

set_up() {
  tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u modelyard --db $1"
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

set_up temporal temporal
set_up temporal_visibility visibility
