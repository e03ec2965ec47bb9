#!/bin/sh
# Writes random secrets for compose.yaml to the .env beside it, or to the file given.
set -eu
file=${1:-$(dirname "$0")/.env}
if [ -e "$file" ]; then
    echo "$file exists, and the stores keep the passwords that they were made with." >&2
    exit 1
fi
umask 077
for name in RAY_AUTH_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY POSTGRES_PASSWORD \
    MLFLOW_DATABASE_PASSWORD OPTUNA_DATABASE_PASSWORD MLFLOW_TRACKING_PASSWORD MLFLOW_FLASK_SERVER_SECRET_KEY; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
