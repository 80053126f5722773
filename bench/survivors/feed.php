<?php
// Decodes 120,000 posts, renders a teaser of every thirtieth, and drops the posts.
$posts = [];
$teasers = [];
for ($i = 0; $i < 120000; $i++) {
    $body = str_repeat("word$i ", 4 + $i % 40);
    $post = json_decode("{\"id\":$i,\"title\":\"Post number $i\",\"body\":\"$body\"}", true);
    $posts[] = $post;
    if ($i % 30 == 0) $teasers[md5($post["title"])] = ucfirst(substr($post["body"], 0, 100));
}
unset($posts);
echo "dropped\n";
fgets(STDIN);
