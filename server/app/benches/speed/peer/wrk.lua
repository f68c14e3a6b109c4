local stage, body, fixed
local sent = 0

function init(args)
  stage, body = args[1], args[2]
  fixed = wrk.format()
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  if not body then return fixed end
  sent = sent + 1
  return wrk.format("POST", nil, nil, (body:gsub("NAME", stage .. "-" .. sent)))
end

function done(summary, latency)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("[%f, %f, %d]", summary.requests * 1e6 / summary.duration, latency:percentile(99) / 1000, failures))
end
