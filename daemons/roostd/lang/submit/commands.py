"""Every submit command by name, with its other spellings. Names are in lower case."""

from __future__ import annotations

import re

# Honoured commands. Where a file has two spellings of one, the earlier here wins, as in HTCondor.
_HONOURED = """
    executable|cmd shell arguments|args environment|env getenv|get_env universe|jobuniverse
    initialdir|iwd|initial_dir|job_iwd input|stdin output|stdout error|stderr log|userlog skip_filechecks
    request_cpus|requestcpus request_memory|requestmemory request_disk|requestdisk request_gpus|requestgpus
    requirements rank|preferences priority|jobprio|prio hold batch_name|jobbatchname
    should_transfer_files|shouldtransferfiles when_to_transfer_output|whentotransferoutput transfer_files
    transfer_executable|transferexecutable transfer_input_files|transferinputfiles
    transfer_output_files|transferoutputfiles transfer_output_remaps|transferoutputremaps
    preserve_relative_paths|preserverelativepaths stream_output|streamout stream_error|streamerr
    max_retries|jobmaxretries retry_until success_exit_code|jobsuccessexitcode
    on_exit_remove|onexitremove on_exit_hold|onexithold on_exit_hold_reason|onexitholdreason
    on_exit_hold_subcode|onexitholdsubcode periodic_hold|periodichold periodic_hold_reason|periodicholdreason
    periodic_hold_subcode|periodicholdsubcode periodic_release|periodicrelease periodic_remove|periodicremove
    periodic_vacate|periodicvacate allowed_execute_duration|allowedexecuteduration
    allowed_job_duration|allowedjobduration kill_sig|killsig remove_kill_sig|removekillsig
    hold_kill_sig|holdkillsig job_max_vacate_time|jobmaxvacatetime|kill_sig_timeout|killsigtimeout
    coresize|core_size concurrency_limits|concurrencylimits concurrency_limits_expr
    max_idle|materialize_max_idle|jobmaterializemaxidle max_materialize|jobmaterializelimit
    notification|jobnotification notify_user|notifyuser description|jobdescription
    machine_count|machinecount|node_count|nodecount whole_machines parallel_shutdown_policy
    nice_user|niceuser max_job_retirement_time|maxjobretirementtime
    checkpoint_exit_code|successcheckpointexitcode transfer_checkpoint_files|transfercheckpoint
    checkpoint_sig|checkpointsig checkpoint_interval|checkpointinterval
    jar_files|jarfiles java_vm_args|java_vm_arguments|javavmargs
    container_image|containerimage docker_image|dockerimage transfer_container docker_override_entrypoint
"""

# The rest of HTCondor's commands, under what becomes of a job that has them.
_NOT_HONOURED = {
    "a container has the machine's network, and the job's folders at their own paths": """
        docker_network_type container_service_names container_target_dir container_is_common
        mount_under_scratch""",
    "an image is pulled if the machine lacks it, with its owner's own logins there": """
        docker_pull_policy docker_send_credentials""",
    "the job's checkpoints go to the pool's checkpoint servers, or its spool": "checkpoint_destination",
    "the job starts as soon as it is matched, and runs once": """
        deferral_time deferral_window deferral_prep_time cron_minute cron_hour cron_day_of_month cron_month
        cron_day_of_week cron_prep_time cron_window next_job_start_delay""",
    "the job may be given any GPU": """
        require_gpus gpus_minimum_capability gpus_maximum_capability gpus_minimum_memory
        gpus_minimum_runtime cuda_version""",
    "a job over its memory is held, and `roost why` offers to raise the request": """
        retry_request_memory retry_request_memory_increase retry_request_memory_max""",
    "the job's use counts as its owner's, at the usual priority": """
        accounting_group accounting_group_user project_name""",
    "say what the job needs with request_memory and request_disk": "image_size disk_usage memory_usage",
    "the job really runs": "noop_job noop_job_exit_code noop_job_exit_signal skip_if_dataflow",
    "a finished job moves to `roost history`": "leave_in_queue",
    "the event log has the usual text form": """
        log_xml dagman_log job_ad_information_attrs ulog_execute_attrs submit_event_notes
        submit_event_user_notes""",
    "the job is given no credentials": """
        x509userproxy use_x509userproxy delegate_job_gsi_credentials_lifetime use_scitokens use_scitoken
        scitokens_file use_oauth_services use_oauth_service aws_access_key_id_file aws_secret_access_key_file
        aws_region gs_access_key_id_file gs_secret_access_key_file s3_access_key_id_file
        s3_secret_access_key_file myproxyhost myproxyserverdn myproxypassword myproxycredentialname
        myproxyrefreshthreshold myproxynewproxylifetime""",
    "files are copied between the job and its initialdir in the usual way": """
        output_destination output_directory transfer_plugins public_input_files encrypt_input_files
        encrypt_output_files dont_encrypt_input_files dont_encrypt_output_files encrypt_execute_directory
        max_transfer_input_mb max_transfer_output_mb transfer_input transfer_output transfer_error
        stream_input erase_output_and_error_on_restart copy_to_spool remote_initialdir manifest manifest_dir
        append_files buffer_files buffer_size buffer_block_size compress_files fetch_files file_remaps
        local_files want_remote_io""",
    "it is for the vm or grid universe": """
        vm_disk vm_checkpoint vm_macaddr vm_memory vm_networking
        vm_networking_type vm_no_output_vm vm_type vm_vcpus vm_vnc xen_initrd xen_kernel xen_kernel_params
        xen_root vmware_dir vmware_should_transfer_files vmware_snapshot_disk grid_resource globusscheduler
        globus_rsl globusrsl globus_rematch globus_resubmit nordugrid_rsl cream_attributes keystore_file
        keystore_alias keystore_passphrase_file batch_extra_submit_args batch_project batch_queue
        batch_runtime arc_application arc_data_staging arc_resources arc_rte wantnametag
        boinc_authenticator_file""",
    "it has no effect": """
        keep_claim_idle job_lease_duration want_graceful_removal email_attributes
        job_machine_attrs job_machine_attrs_history_length match_list_length load_profile run_as_owner
        primary_unix_group rendezvousdir want_job_networking want_io_proxy stack_size starter_debug
        starter_log allow_startup_script allow_arguments_v1 allow_environment_v1 job_set_name rootdir
        tool_daemon_cmd tool_daemon_args tool_daemon_arguments tool_daemon_input tool_daemon_output
        tool_daemon_error suspend_job_at_exec on_evict_checks""",
}
_FAMILIES = re.compile(
    r"(ec2|gce|azure|cloud_label)_\w+|\w+_container_port|\w+_oauth_(permissions|resource)(_\w+)?"
)

SPELLINGS = {names[0]: names for names in (entry.split("|") for entry in _HONOURED.split())}
CONSEQUENCES = {name: outcome for outcome, names in _NOT_HONOURED.items() for name in names.split()}
_COMMAND_OF = {name: command for command, names in SPELLINGS.items() for name in names}

CUSTOM_PREFIX = "my."  # `+Name` is short for `MY.Name`
REQUEST_PREFIX = "request_"


def command_for(key: str) -> str | None:
    """The command that a name sets, in its main spelling; None if it is only a macro."""
    if key in CONSEQUENCES or key.startswith((CUSTOM_PREFIX, REQUEST_PREFIX)) or _FAMILIES.fullmatch(key):
        return key
    return _COMMAND_OF.get(key)
