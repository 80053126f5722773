# Parses 120,000 visits, with a link for every fiftieth, and keeps only the links.
[range(120000) as $i
  | "{\"id\":\($i),\"page\":\"/articles/\($i)/comments\",\"agents\":[\"browser \($i)\"]}"
  | fromjson
  | if $i % 50 == 0 then .link = (.page | ltrimstr("/")) else . end]
| map(.link // empty)
| ("dropped, but for \(length)", (inputs | empty))
