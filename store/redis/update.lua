-- Compare-and-swap on one key, in which the oldest update wins: a writer that
-- loses claims the key, and younger ones stand back until the claim ends.
--
-- Arguments: read | release TICKET | write TICKET SEEN VALUE TTL_MS
-- Reply: OUTCOME TICKET SEEN
-- A ticket is the microsecond of an update's read. SEEN is "" for no value, else "=" and the value.
local key, op = KEYS[1], ARGV[1]
local lease = 100000 -- microseconds that a silent claimant holds others up
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local ticket = ARGV[2] or string.format('%.0f', now)

local kind = redis.call('TYPE', key).ok
local format, value, claim, claimed_at
if kind == 'hash' then
  format, value, claim, claimed_at = unpack(redis.call('HMGET', key, 'format', 'value', 'claim', 'claimed_at'))
end
if (tonumber(format) or 0) > 1 then
  return redis.error_reply('NEWER a key was written by a newer harborkit, and is left alone')
end
local sound = format == '1' and value
local seen = kind == 'none' and '' or '=' .. (sound or '')

if op == 'release' and claim == ticket then
  redis.call('HDEL', key, 'claim', 'claimed_at')
end
if op ~= 'write' then
  return {'read', ticket, seen}
end
if math.abs(now - (tonumber(claimed_at) or 0)) < lease and (tonumber(claim) or now) < tonumber(ticket) then
  return {'behind', ticket, seen}
end
if seen ~= ARGV[3] then
  if sound then
    redis.call('HSET', key, 'claim', ticket, 'claimed_at', string.format('%.0f', now))
  end
  return {'claimed', ticket, seen}
end
redis.call('DEL', key)
redis.call('HSET', key, 'format', '1', 'value', ARGV[4])
redis.call('PEXPIRE', key, ARGV[5])
return {'written', ticket, ''}
