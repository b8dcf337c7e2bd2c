<?php
// The matrix's app on PHP-FPM. See README.md.

const WORK_MICROSECONDS = 6000;

function say(string $word): void
{
    file_put_contents('php://stderr', "$word\n");
}

function cpu_microseconds(): int
{
    $used = getrusage();
    return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1000000
        + $used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec'];
}

function exchange($connection, string $hex): bool
{
    $reply = @fwrite($connection, hex2bin($hex)) ? fread($connection, 4096) : '';
    return $reply && $reply[0] !== 'E';
}

// A connection for each request, as is usual in PHP.
function query(): bool
{
    $connection = @fsockopen(getenv('DEPENDENCY_HOST'), (int) getenv('DEPENDENCY_PORT'));
    return $connection
        && exchange($connection, getenv('DEPENDENCY_LOGIN'))
        && exchange($connection, getenv('DEPENDENCY_QUERY'));
}

$route = $_SERVER['REQUEST_URI'];
if ($route === '/hang') {
    say('hanging');
}
if ($route === '/hang' || file_get_contents(getenv('FAULT_FILE')) === 'deadlock') {
    // The second lock waits for the first.
    flock($first = fopen(getenv('FAULT_FILE'), 'r'), LOCK_EX);
    flock(fopen(getenv('FAULT_FILE'), 'r'), LOCK_EX);
}
if ($route === '/work') {
    for ($end = cpu_microseconds() + WORK_MICROSECONDS; cpu_microseconds() < $end;);
    say('worked');
}
http_response_code(!getenv('DEPENDENCY_HOST') || query() ? 200 : 503);
echo "done\n";
