// The small processes that stand between a worker and a command, and outlive the worker.
// They are Perl because it starts in 2 ms where Node takes 40, has flock(2), and comes with Linux and macOS alike.
//
// A job's folder holds:
//   lock     held by the one supervisor that is in charge; others wait for it
//   command  written by the worker
//   started  made before the command runs, so that it never runs twice
//   stop     made by anyone who wants it ended, on any host
//   head     the output's start, as it arrives
//   tail     once head is full: the output's total size, a newline, and its end
//   exit     how it ended: "code N", "timeout SECONDS", "stopped", "unstarted", "lost", "crowded" or "failed WHY"
import { MASK } from './secrets.ts';

export const HEAD_BYTES = 4 * 1024 * 1024;
const TAIL_BYTES = 64 * 1024;

const COMMON = String.raw`
my ($SHARED, $EXCLUSIVE, $AT_ONCE) = (1, 2, 4);

sub locked {
  my ($path, $how) = @_;
  open(my $file, '+>>', $path) or die "cannot open $path: $!\n";
  until (flock($file, $how)) {
    return if $how & $AT_ONCE;
    die "cannot lock $path: $!\n" unless $! == 4; # EINTR
  }
  return $file;
}

sub slurp {
  open(my $file, '<', $_[0]) or return '';
  local $/;
  return <$file> // '';
}

sub publish {
  my ($path, $content) = @_;
  open(my $file, '>', "$path.new") or die "cannot write $path: $!\n";
  print $file $content;
  close($file) && rename("$path.new", $path) or die "cannot write $path: $!\n";
}

# Outside the sandbox, a process that has left its group is still known by its environment.
sub kill_strays {
  my ($mark, $lowest) = @_;
  opendir(my $proc, '/proc') or return;
  my @pids = grep { /^\d+$/ && $_ > $lowest } readdir $proc;
  kill KILL => grep { index("\0" . slurp("/proc/$_/environ"), "\0HOLDFAST_JOB=$mark") >= 0 } @pids;
}
`;

/**
 * Keeps a network namespace for a moment, and then for as long as the session has a job running.
 * Before anyone can enter, it adds a "prohibit" route for each range that it is given. Commands cannot change routes.
 */
const HOLDER = String.raw`
my ($session, $record, @prohibited) = @ARGV;
$0 = "holdfast-network $session";
my ($NETLINK, $RAW, $NEW_ROUTE, $CREATE_AND_CONFIRM, $IPV4, $MAIN_TABLE, $STATIC, $PROHIBIT, $DESTINATION) =
  (16, 3, 24, 0x505, 2, 254, 4, 8, 1);
for my $range (@prohibited) {
  my @bytes = split /\D/, $range;
  my $route = pack 'C8 L S2 C4', $IPV4, pop @bytes, 0, 0, $MAIN_TABLE, $STATIC, 0, $PROHIBIT, 0, 8, $DESTINATION, @bytes;
  socket(my $kernel, $NETLINK, $RAW, 0) or exit 1;
  syswrite $kernel, pack('L S2 L2', 16 + length $route, $NEW_ROUTE, $CREATE_AND_CONFIRM, 0, 0) . $route or exit 1;
  sysread($kernel, my $answer, 4096) or exit 1;
  exit 1 if unpack 'x16 l', $answer;
}
syswrite STDOUT, "$$\n";
close STDOUT;
sleep 3;
open(my $jobs, '+<', "$session/lock") or exit;
flock($jobs, 2);
truncate($record, 0);
`;

const NETWORK = String.raw`
sub inherited { fcntl($_, 2, 0) for @_; return fileno $_[0] } # F_SETFD

sub daemon {
  my ($output, $keep, @argv) = @_;
  return if fork // die "cannot fork: $!\n";
  %ENV = ();
  setpgrp;
  open STDOUT, '>&', $output;
  inherited(@$keep);
  exec { $argv[0] } @argv or exit 127;
}

# Link-local addresses, where clouds serve credentials, and the host's own. Unlike Node's list of interfaces, the
# kernel's table also has those of a bridge that is down. Loopback, the gateway and the resolver are slirp4netns's job.
sub prohibited_ranges {
  my ($address, %ranges);
  for (split /\n/, slurp('/proc/net/fib_trie')) {
    $address = $1 if /-- ([\d.]+)$/;
    $ranges{"$address/$1"} = 1 if m{/(\d+) host LOCAL};
  }
  return '169.254.0.0/16', grep { !m{^(127\.|10\.0\.2\.[23]/)} } keys %ranges;
}

# The pid in a record is good for as long as the record is locked.
sub namespace_holder {
  my $record = "$session/network-$set{network}";
  my $gate = locked("$session/gate", $EXCLUSIVE);
  my $alive = locked($record, $EXCLUSIVE | $AT_ONCE);
  if (!$alive) {
    my $pid = slurp($record);
    return $pid if $pid && -e "/proc/$pid/ns/net";
    unlink $record;
    $alive = locked($record, $EXCLUSIVE);
  }
  truncate($alive, 0);
  pipe(my $holder_gone, my $holder_lives);
  pipe(my $answer, my $says);
  daemon($says, [$alive, $holder_lives], $set{bwrap}, qw(--unshare-user --unshare-net --dev-bind / /),
    $set{slirp} ? qw(--cap-add CAP_NET_ADMIN) : (),
    $^X, '-e', $set{holder}, $session, $record, $set{slirp} ? prohibited_ranges() : ());
  close $says;
  my ($pid) = <$answer> =~ /(\d+)/ or die "bubblewrap could not make a network namespace\n";
  if ($set{slirp}) {
    pipe(my $ready, my $tells);
    open(my $quiet, '>', '/dev/null');
    daemon($quiet, [$alive, $holder_gone, $tells], $set{slirp}, qw(--configure --mtu=65520 --disable-host-loopback),
      '--ready-fd=' . fileno $tells, '--exit-fd=' . fileno $holder_gone, $pid, 'tap0');
    close $tells;
    read($ready, my $byte, 1) or kill(KILL => $pid), die "slirp4netns could not connect the sandbox to the network\n";
  }
  syswrite $alive, $pid;
  return $pid;
}
`;

const OUTPUT = String.raw`
my @secrets = map { $ENV{"HOLDFAST_MASK_$_"} } 0 .. grep({ /^HOLDFAST_MASK_/ } keys %ENV) - 1;
my $any_secret = join '|', map { quotemeta } @secrets;
my ($head, $held, $tail, $total, $published) = (undef, '', '', 0, ${HEAD_BYTES});

# Secrets are masked before they touch the disk. An ending that may be the start of one waits for the next read.
sub masked {
  my ($text, $last) = ($held . $_[0], $_[1]);
  my ($safe, $at, $result) = (length $text, 0, '');
  for my $secret ($last ? () : @secrets) {
    my $from = length($text) - length($secret);
    while (($from = index($text, substr($secret, 0, 1), $from + 1)) >= 0 && $from < $safe) {
      $safe = $from if rindex($secret, substr($text, $from), 0) == 0;
    }
  }
  while ($text =~ /$any_secret/go && $-[0] < $safe) {
    $result .= substr($text, $at, $-[0] - $at) . '${MASK}';
    $at = $+[0];
  }
  $safe = $at if $at > $safe;
  $held = substr($text, $safe);
  return $result . substr($text, $at, $safe - $at);
}

sub record {
  my $text = @secrets ? masked(@_) : $_[0];
  syswrite($head, $text, ${HEAD_BYTES} - $total) if $total < ${HEAD_BYTES};
  $total += length $text;
  $tail .= $text;
  $tail = substr($tail, -${TAIL_BYTES}) if length $tail > 4 * ${TAIL_BYTES};
}

sub publish_tail {
  return if $total <= $published;
  publish("$job/tail", "$total\n" . substr($tail, -${TAIL_BYTES}));
  $published = $total;
}

# Gives 1 for output, 0 for its end, and undef for silence.
sub pump {
  my ($pipe, $seconds) = @_;
  my $wanted = '';
  vec($wanted, fileno $pipe, 1) = 1 if $pipe;
  return if select($wanted, undef, undef, $seconds) < 1;
  my $bytes = sysread($pipe, my $text, 65536) // return;
  record($text);
  return $bytes ? 1 : 0;
}
`;

const RUN = String.raw`
my $TICK = 0.04;

sub unwanted { -e "$job/stop" || !-e "$session/open" }

sub free_slot {
  my ($prefix, $count) = @_;
  my $first = int rand $count;
  for (1 .. $count) {
    my $slot = locked($prefix . ($first + $_) % $count, $EXCLUSIVE | $AT_ONCE);
    return $slot if $slot;
  }
  return;
}

sub launch {
  my ($word, $output, $variables) = @_;
  my $pid = fork // die "cannot fork: $!\n";
  setpgrp($pid, $pid);
  return $pid if $pid;
  open STDIN, '<&', $word;
  open STDOUT, '>&', $output;
  open STDERR, '>&', $output;
  open(my $command, '<', "$job/command");
  open(my $saved, '>', $set{background} ? '/dev/null' : "$job/variables");
  @ENV{qw(HOLDFAST_COMMAND HOLDFAST_LOAD HOLDFAST_SAVE)} = map { inherited($_) } $command, $variables, $saved;
  $ENV{HOLDFAST_JOB} = "$mark/";
  chdir($set{folder}) and exec { $argv[0] } @argv;
  print STDERR "cannot run $argv[0] in $set{folder}: $!\n";
  exit 127;
}

sub children { my @pids = split ' ', slurp("/proc/$_[0]/task/$_[0]/children"); @pids }

# In the sandbox the command's group is led by bubblewrap's child, and all else dies with that.
sub signal_tree {
  my ($signal, $pid) = @_;
  my ($inner) = $set{bwrap} ? children($pid) : ();
  $signal = 'KILL' if $set{bwrap} && !($inner && children($inner));
  kill $signal => -$inner if $inner;
  kill $signal => $inner // (), -$pid if $signal eq 'KILL' || !$inner;
}

sub watch {
  my ($pid, $pipe) = @_;
  my ($ending, $alarmed, $second);
  local $SIG{CHLD} = sub {};
  local $SIG{ALRM} = sub { $alarmed = 1 };
  alarm $set{timeout};
  until (waitpid($pid, 1) > 0) { # WNOHANG
    my $news = pump($pipe, $TICK);
    undef $pipe if defined $news && !$news;
    publish_tail(), $second = time if !$news || $second != time;
    if ($ending) {
      signal_tree(KILL => $pid) if $alarmed;
    } elsif ($alarmed || unwanted()) {
      $ending = $alarmed ? "timeout $set{timeout}" : 'stopped';
      signal_tree(TERM => $pid);
      $alarmed = 0;
      alarm 1;
    }
  }
  $ending //= 'code ' . ($? & 127 ? 128 + ($? & 127) : $? >> 8);
  kill KILL => -$pid;
  # After a short command only newer pids need a look, unless the numbers have wrapped around.
  kill_strays("$mark/", time - $^T < 2 && (split ' ', slurp('/proc/loadavg'))[4] >= $pid ? $pid : 0) unless $set{bwrap};
  $alarmed = 0;
  alarm 1;
  1 while $pipe && !$alarmed && (pump($pipe, $TICK) // 1);
  alarm 0;
  record('', 1);
  publish_tail();
  return $ending;
}

sub run_job {
  my $in_session = locked("$session/lock", $SHARED);
  my @slots;
  if ($set{background}) {
    # These may never end, so waiting for one could be waiting for ever.
    push @slots, free_slot("$session/slot-", $set{session_slots}) // return 'crowded';
    push @slots, free_slot("$set{slots}/background-", $set{machine_slots}) // return 'crowded';
  } else {
    select(undef, undef, undef, 0.2) until unwanted() || (@slots = free_slot("$set{slots}/foreground-", $set{machine_slots}));
  }
  return 'unstarted' if unwanted();
  unshift @argv, $set{nsenter}, qw(--user --net --preserve-credentials --target), namespace_holder() if $set{network};

  my $variables;
  open($variables, '<', $set{variables}) or open($variables, '<', '/dev/null');
  open($head, '>', "$job/head") and open(my $started, '>', "$job/started") or die "cannot write in $job: $!\n";
  pipe(my $pipe, my $output);
  pipe(my $word, my $go);
  my $pid = launch($word, $output, $variables);
  close $output;
  # While the sandbox is being built, make the claim outlast a power cut.
  eval { require XSLoader; XSLoader::load('IO'); IO::Handle::sync($started) };
  syswrite $go, "\n";
  my $ending = watch($pid, $pipe);
  my $saved = slurp("$job/variables");
  rename("$job/variables", $set{variables}) if $ending =~ /^code/ && $saved =~ /\0\0\z/ && $saved ne slurp($set{variables});
  return $ending;
}
`;

/** Arguments: session folder, job id, mark, settings as name=value, `--`, and the program if this one may start it. */
export const SUPERVISOR = String.raw`
my ($session, $id, $mark, @argv) = @ARGV;
my ($job, %set) = "$session/jobs/$id";
while (($_ = shift @argv) ne '--') { /(\w+)=(.*)/s; $set{$1} = $2 }
$set{holder} = <<'END_OF_HOLDER';${HOLDER}END_OF_HOLDER
$0 = "holdfast-job $job";
# Whatever the worker itself inherited must not be handed on to a command.
if (opendir(my $fds, '/dev/fd')) {
  for my $fd (grep { $_ > 2 && $_ != fileno $fds } readdir $fds) { open(my $closed_again, '<&=', $fd) }
}
${COMMON}${NETWORK}${OUTPUT}${RUN}
my $in_charge = locked("$job/lock", $EXCLUSIVE);
exit if -e "$job/exit";
if (-e "$job/started") {
  kill_strays("$mark/");
  publish("$job/exit", 'lost');
} elsif (unwanted()) {
  publish("$job/exit", 'unstarted');
} elsif (@argv) {
  publish("$job/exit", eval { run_job() } // (-e "$job/started" ? 'lost' : "failed $@"));
}
`;

/** Arguments: the folder of a session that is no longer open, its mark, this machine. Returns when its processes are gone. */
export const CLOSER = String.raw`
my ($session, $mark, $machine) = @ARGV;
${COMMON}
alarm 10; # A frozen supervisor must not hold up the task.
locked("$session/lock", $EXCLUSIVE);
opendir(my $jobs, "$session/jobs");
kill_strays("$mark/") if grep { -e "$session/jobs/$_/started" && !-e "$session/jobs/$_/exit" } readdir $jobs;
opendir(my $folder, $session);
for my $record (map { "$session/$_" } grep { /^network-/ } readdir $folder) {
  next if locked($record, $EXCLUSIVE | $AT_ONCE);
  my $pid = slurp($record);
  kill KILL => $pid if $pid && $record =~ /-\Q$machine\E\z/;
  locked($record, $EXCLUSIVE);
}
`;
