// Parses 150,000 events, raises an alert for every twenty-fifth, and drops the events.
/* global Duktape, print */
/* eslint no-var: off -- Duktape has no let */
var events = [], alerts = [];
for (var i = 0; i < 150000; i++) {
  var event = JSON.parse(
    '{"id":' + i + ',"host":"node-' + i + '.example","load":[' + (i % 7) + "," + (i % 13) + "]}");
  events.push(event);
  if (i % 25 === 0) alerts.push({ at: event.id, text: event.host.toUpperCase() + " is slow" });
}
events = null;
Duktape.gc();
print("dropped");
