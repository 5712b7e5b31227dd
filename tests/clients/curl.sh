#!/bin/sh
# curl on a hard-coded host, over each version of HTTP that is named.
question=$1
shift
for name; do
  body='{"model":"smollm2","stream":true,"max_tokens":8,"messages":[{"role":"user","content":"'"$question $name"'"}]}'
  if answer=$(curl -sS --fail-with-body "--$name" -w ' HTTP/%{http_version}' https://api.openai.com/v1/chat/completions \
    -H "authorization: Bearer $OPENAI_API_KEY" --json "$body" 2>&1); then outcome=got; else outcome=failed; fi
  case $name$answer in http2*HTTP/2 | http1.1*HTTP/1.1) ;; *) outcome=downgraded ;; esac
  echo "$name $outcome $(printf %s "$answer" | tr '\n' ' ')"
done
