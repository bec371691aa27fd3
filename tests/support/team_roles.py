"""Who may call each of the server's endpoints. It is not read from the code."""

_FOR_ALL = """
    greet team_members class_rows class_colours chosen_channel current_options backbone_title_of
    label_queue review_queue items counts folder_depths check_progress has_accepted_answers
    rank_words is_checked seconds_per_label_today inbox dismiss_messages
    stored_work save_draft submit_label put_aside withdraw_label stored_history stored_label
    item_for_rater middle_item item_near item_at slices_with make_item
    lines_beside put_line remove_line stored_angle stored_guidelines example_picture
    fields_of field_label field_maps have_maps drop_outdated_grades
    describe_image frame_window frame_statistics read_pixels read_level
    want_predictions want_fields versions_from is_version_kept quick_fit_basis graded_preview
"""
_FOR_REVIEWERS = """
    approve send_back restore_label ask_for_checks want_counts
    all_slides slide_near slide_to_show stored_worklist fresh_scores unread_names leave_out
    slide_update counted_fields signed_slide fields_to_count restart_counting class_roles
    add_corrections take_back_corrections change_regions change_strokes move_hotspot
    set_marker_thresholds set_marker_learning lock_stains set_slide_thresholds overrule_refusal
    set_proposing teaching_for_slide tumour_preview drawn_audit answer_frame
    refer reply_to_referral dismiss_answers pool_to_sign sign_pool amend give_up_amending
    stored_alignment store_alignment
"""
_FOR_OWNERS = """
    change_guidelines new_token change_role revoke set_twice_share assign_items take_back_items
    pause_learning train_more roll_back team_progress unassigned team_agreement team_log
"""
NEWS = "the WebSocket"
ALLOWED = {
    "annotator": {NEWS, *_FOR_ALL.split()},
    "reviewer": {NEWS, *(_FOR_ALL + _FOR_REVIEWERS).split()},
    "owner": {NEWS, *(_FOR_ALL + _FOR_REVIEWERS + _FOR_OWNERS).split()},
    "revoked": set(),
    "nobody": set(),
}
