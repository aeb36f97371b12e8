#!/bin/sh
# Starts a bundled server, with the least ACL. The first argument is the prefix, as a pattern.
prefix=$1
shift
# Redis gets only the password's hash, which needs no quoting.
# As in redleader, a BOM and final line endings are no part of the password.
password=$(cat /etc/redis-auth/password)
password=${password#"$(printf '\357\273\277')"}
endings=$(printf '\n\r')
while [ "$password" != "${password%["$endings"]}" ]; do password=${password%?}; done
if [ -z "$password" ]; then
  echo "the Redis password in the Secret is empty" >&2
  exit 1
fi
hash=$(printf %s "$password" | sha256sum | cut -c 1-64)
exec redis-server "$@" --user default on "#$hash" "~$prefix:*" "&$prefix:events" \
  '+script|load' +evalsha +subscribe +publish +info +type +hmget +hset +hdel +hrandfield +get +set +del +pttl
